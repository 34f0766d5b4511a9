"""Several columns: search, then converge. docs/several-columns.md explains the method."""
