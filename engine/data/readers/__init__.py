"""From files and frames, as people export them, to typed frames. Knows nothing of periods or shards."""

from engine.data.readers.cells import Kind
from engine.data.readers.table import Part, Table, open_sales, open_table

__all__ = ["Kind", "Part", "Table", "open_sales", "open_table"]
