"""Tables that are not plain files at hand: databases, lakes and object stores. Each is fetched once for a run."""
