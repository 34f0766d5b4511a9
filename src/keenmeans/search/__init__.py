"""Several columns: good starting points. docs/several-columns.md explains the method."""
