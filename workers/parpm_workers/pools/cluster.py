"""Where a Dask cluster is, and how to prove who is asking."""

from typing import NamedTuple


class Cluster(NamedTuple):
    """How to reach a Dask cluster. For a tls:// address without files, Dask's own configuration supplies them."""

    scheduler: str
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    patience: float = 30
    """Seconds to wait for a scheduler that does not answer, or that has no workers."""
