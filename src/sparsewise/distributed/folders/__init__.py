"""A folder of Parquet files, read in parts. Fitting it needs Dask."""
