"""One column: the proven optimum. docs/one-column.md explains the method."""
