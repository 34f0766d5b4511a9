"""The same solvers, fed by passes over data that is on disk or on a Dask cluster."""
