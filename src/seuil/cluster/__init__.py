"""The same tallies, mapped over the parts of a large table by Dask and added up."""
