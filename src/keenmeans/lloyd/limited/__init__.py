"""Lloyd's iteration under limits on the clusters' weights."""
