import sys
import time

import numpy as np
import psutil
import pytest
from distributed import Client

from seuil.execution.dask_cluster import local_cluster


@pytest.mark.skipif(sys.platform != "linux", reason="glibc's allocator")
def test_a_worker_hands_back_freed_memory_before_it_would_pause():
    def used():
        return psutil.Process().memory_info().rss

    def fragment():
        blocks = [np.ones(500_000) for _ in range(150)]
        sys.kept_blocks = blocks[9::10]  # these pin the heap, so that the others cannot leave by its top

    with local_cluster(1, "1GB") as started, Client(started, set_as_default=False) as client:
        client.run(fragment)
        for _ in range(100):
            if (after := max(client.run(used).values())) < 500e6:
                break
            time.sleep(0.1)
    assert after < 500e6
