"""Run work on threads, on avbio's own processes, or on a caller's executor or Dask cluster."""
