"""Read a corpus as a stream of batches, and run a job over each batch.

`reading.Corpus` finds the files and tells their formats apart. `lines.py` decodes them,
`records.py` and `tables.py` parse those whose rows have fields, and `batch.py` bundles the
documents. `jobs.map_batches` then runs a job on this machine, or through `cluster.py` on Dask.
Only a few batches are in memory at a time, so a corpus can have any size.
"""
