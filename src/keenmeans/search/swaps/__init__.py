"""The search for rows in few dimensions: divide them, then move one centre at a time."""
