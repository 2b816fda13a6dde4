"""Each module is named for a source, and gives its `WIRING`."""
