"""Connects to a Dask cluster and checks that its workers can stand in for this machine."""

import logging
import os
import warnings
from typing import Any

from distributed import Client, Security

from parpm_workers.job import PoolError, WorkerSpec
from parpm_workers.pools.cluster import Cluster
from parpm_workers.pools.dask_task import identity_here, refusal


def connect(cluster: Cluster, spec: WorkerSpec, variant: str) -> Any:
    """A `distributed.Client` of a cluster that has workers, all with this machine's identity."""
    # Dask logs and warns on standard error, which belongs to the compile's diagnostics.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module=r"distributed\.")
    security, seconds = _security(cluster), cluster.patience
    try:
        client: Any = Client(cluster.scheduler, security=security, timeout=seconds, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:  # Dask's errors share no base class.
        raise PoolError(f"cannot connect to the Dask scheduler {cluster.scheduler}: {describe(error)}") from error
    try:
        _check_workers(client, cluster, seconds, spec, variant)
    except BaseException:
        client.close()
        raise
    return client


def describe(error: BaseException) -> str:
    """Dask wraps the cause, such as a refused certificate, in a time-out."""
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _security(cluster: Cluster) -> Security | None:
    files = [path for path in (cluster.tls_ca_file, cluster.tls_cert, cluster.tls_key) if path]
    if not files:
        return None
    if not cluster.scheduler.startswith("tls://"):
        raise PoolError(f"with TLS files the scheduler's address must start with tls://, unlike {cluster.scheduler}")
    if not (cluster.tls_ca_file and cluster.tls_cert):
        raise PoolError("TLS needs both the authority's certificate and this client's")
    for path in files:
        if not os.access(path, os.R_OK):
            raise PoolError(f"cannot read the TLS file {path}")
    return Security(  # type: ignore[no-untyped-call]
        tls_ca_file=cluster.tls_ca_file,
        tls_client_cert=cluster.tls_cert,
        tls_client_key=cluster.tls_key,
        require_encryption=True,
    )


def _check_workers(client: Any, cluster: Cluster, seconds: float, spec: WorkerSpec, variant: str) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
        known = client.scheduler_info(n_workers=-1)["workers"]
        found = client.run(identity_here, spec, variant, on_error="return")
    except TimeoutError:
        raise PoolError(f"the Dask scheduler {cluster.scheduler} has no workers") from None
    except Exception as error:
        raise PoolError(f"cannot query the Dask cluster {cluster.scheduler}: {describe(error)}") from error
    for address, answer in sorted(found.items()):
        # One that cannot be reached is on its way out, and is checked again if it ever gets a job.
        if answer != spec.identity(variant) and not isinstance(answer, OSError):
            has = answer if isinstance(answer, str) else f"no working parpm ({describe(answer)})"
            name = known.get(address, {}).get("name", address)
            raise PoolError(refusal(f"{name} at {address}", has, spec.identity(variant)))
