"""Where a pool's workers come from: a fork server for each variant. It needs no trio."""

from collections.abc import Container, Sequence

from parpm_workers.job import PoolError, WorkerSpec
from parpm_workers.pools.fork_client import ForkClient
from parpm_workers.pools.scratch import make_scratch
from parpm_workers.pools.worker_process import WorkerProcess


class WorkerSource:
    def __init__(self, spec: WorkerSpec, *, shares: bool = False) -> None:
        """One that `shares` has its fork servers in common with the commands that run beside it."""
        self.spec, self._shares, self.scratch = spec, shares, make_scratch()
        self._servers: dict[str, ForkClient] = {}

    def start(self, variant: str) -> WorkerProcess:
        try:
            if worker := self._from_running_server(variant):
                return worker
            server = self._servers[variant] = ForkClient(self.spec, variant, shares=self._shares)
            return WorkerProcess(self.spec, server, self.scratch, variant)
        except OSError as error:
            raise PoolError(f"cannot start a worker: {error.strerror}") from error

    def _from_running_server(self, variant: str) -> WorkerProcess | None:
        """A server that has been killed, or is being killed just now, must not cost a job one of its tries."""
        if (server := self._servers.get(variant)) is None:
            return None
        worker = WorkerProcess(self.spec, server, self.scratch, variant)
        if server.is_loading() or worker.was_answered():
            return worker
        worker.stop()
        self._servers.pop(variant).close()
        return None

    def keep_only(self, variants: Container[str]) -> None:
        for variant in [variant for variant in self._servers if variant not in variants]:
            self._servers.pop(variant).close()

    def close(self, workers: Sequence[WorkerProcess]) -> None:
        """`workers` are those that it has started and that have not been stopped."""
        for server in self._servers.values():
            server.abort_if_loading()
        # A large process takes a while to end, so they all do that at once.
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.stop()
        self.keep_only(())
