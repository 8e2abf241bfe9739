"""Where work runs. A workflow maps steps over batches of rows and adds up typed states, in memory or on Dask.

Only the modules named `dask_*` import Dask, and they are imported only when it is asked for.
"""
