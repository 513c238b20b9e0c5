"""From sources to typed tables (`readers`), and from those to repaired shards of the panel (`ingest`)."""
