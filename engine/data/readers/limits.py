"""Sizes past which a table is refused, and the sizes in which it is read."""

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 2**24
MAX_WORKBOOK_BYTES = 2**30
"""Once unpacked."""
MAX_SHEET_CELLS = 100_000_000
MAX_NUMBER = 1e15
SMALL_TABLE_BYTES = 2**26
"""Up to this size a table is fingerprinted by its contents, and beyond it by its files' sizes and times."""

HEAD_ROWS = 100
"""The header is looked for among this many rows."""
ENCODING_BYTES = 2**24
"""The encoding is told from this much of a file."""
BATCH_ROWS = 2**20
BATCH_CELLS = 2**23
BLOCK_BYTES = 2**23
