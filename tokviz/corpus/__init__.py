"""Read data files as a stream of rows, and run a job over each batch.

`rows` is the one reader. Under it, `streams` unpacks a file, `lines` decodes it, and `json_values`,
`tables` and `columnar` parse it. `records` finds a row's fields. `reading.Corpus` lists the files,
and takes each row's text as a document, which `batch` bundles. `jobs.map_batches` then runs a job
on this machine, or through `cluster` on Dask. Only a few batches are in memory at a time.

`audit` takes whole rows, and also `shards`, which maps stored ids at the width that `widths` tells.
`data_files` lists and opens its files.
"""
