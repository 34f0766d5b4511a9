"""Lloyd's iteration: the one loop, its steps for each kind of storage, and what speeds them up."""
