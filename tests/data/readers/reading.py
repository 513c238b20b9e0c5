"""Reads a sales table as ingest does, into plain rows."""

import datetime as dt

from engine.data.readers import open_sales
from engine.job.data import Data

KINDS = {"sku": "id", "date": "date", "units": "number"}


def day(text):
    return dt.date.fromisoformat(text)


def job_data(source, **settings):
    return Data(**{"sales": source, "keys": ["sku"], "date": "date", "target": "units", **settings})


def read(source, kinds=KINDS, counts=None, **settings):
    return open_sales(job_data(source, **settings)).read(kinds, counts).rows()


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path
