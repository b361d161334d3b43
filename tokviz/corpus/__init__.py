"""Read a corpus as a stream of batches, and run a job over each batch.

`reading.Corpus` finds the files and tells their formats apart. `streams` unpacks them, `lines`
decodes them, `records`, `json_values` and `tables` parse those whose rows have fields, and `batch`
bundles the documents. `jobs.map_batches` then runs a job on this machine, or through `cluster` on
Dask. Only a few batches are in memory at a time, so a corpus can have any size.

Training data is more than texts. `data_files` takes each of its files for `rows`, which yields
whole records, or for `shards`, which maps stored ids at the width that `widths` tells.
"""
