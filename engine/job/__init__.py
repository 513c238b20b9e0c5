"""The job: one validated, frozen description of a run."""

from engine.job.job import Job
from engine.job.load import load_job

__all__ = ["Job", "load_job"]
