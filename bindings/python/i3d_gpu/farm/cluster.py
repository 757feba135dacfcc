"""Reaching a cluster, or starting one on this machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client, LocalCluster
from distributed.deploy.cluster import Cluster

from ..files import adapters

# A worker runs what any client sends, so nothing of ours listens where another machine could reach it.
_HOST = "127.0.0.1"
# With no GPU to go by: one reads its clip while the other codes.
_CPU_WORKERS = 2


@contextmanager
def connect(cluster: str | Cluster | Client | None, workers: int | None) -> Iterator[Client]:
    """A client for the length of a job. What the caller has made stays open."""
    if cluster is not None and workers is not None:
        raise TypeError("`workers` is for the local cluster; scale your own cluster yourself")
    if isinstance(cluster, Client):
        yield cluster
    elif cluster is not None:
        with Client(cluster, set_as_default=False) as client:
            yield client
    else:
        with local_cluster(workers) as local, Client(local, set_as_default=False) as client:
            yield client


def local_cluster(workers: int | None) -> LocalCluster:
    """By default with a worker for each GPU."""
    return LocalCluster(
        n_workers=workers or _count_gpus() or _CPU_WORKERS,
        # A task has threads and a memory plan of its own.
        threads_per_worker=1,
        memory_limit=0,
        processes=True,
        host=_HOST,
        dashboard_address=f"{_HOST}:0",
        worker_dashboard_address=f"{_HOST}:0",
        scheduler_kwargs={"dashboard": False},
    )


def _count_gpus() -> int:
    """A card is listed once for each graphics API."""
    found = [(adapter["kind"], adapter["api"]) for adapter in adapters() if adapter["kind"] != "software"]
    return found.count(found[0]) if found else 0
