"""Running episodes elsewhere: in other processes, or on a Dask cluster."""
