"""From a job's tables to validated shards of the panel."""

from engine.data.ingest.dataset import Dataset
from engine.data.ingest.fingerprints import input_fingerprints
from engine.data.ingest.passes import ingest

__all__ = ["Dataset", "ingest", "input_fingerprints"]
