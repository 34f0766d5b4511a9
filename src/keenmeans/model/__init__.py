"""What a fit knows, how it places new rows, and how it is saved."""
