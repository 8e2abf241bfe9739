import pytest
from distributed import Client

from seuil.execution import dask_cluster


@pytest.fixture(scope="module")
def client():
    with dask_cluster.local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
