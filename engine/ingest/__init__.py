"""From a job's tables to validated shards of the panel."""

from engine.ingest.dataset import Dataset
from engine.ingest.fingerprints import input_fingerprints
from engine.ingest.passes import ingest

__all__ = ["Dataset", "ingest", "input_fingerprints"]
