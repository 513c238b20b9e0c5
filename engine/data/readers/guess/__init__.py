"""A job for a sales table that came without one: to run at once, or to write out."""

from engine.data.readers.guess.roles import guess_job
from engine.data.readers.guess.starter import job_text

__all__ = ["guess_job", "job_text"]
