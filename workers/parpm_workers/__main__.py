"""Starts a fork server. Each worker that it forks goes on from here."""

import gc
import importlib
import sys
from typing import cast

from parpm_workers import fork_server, worker
from parpm_workers.job import Code


def main(code_name: str, starter: int, listener: int | None = None) -> None:
    # Jobs make many small objects and few cycles.
    gc.set_threshold(200_000)
    code = cast(Code, importlib.import_module(code_name))
    code.prepare()
    # The collector would otherwise write to every page that the workers share.
    gc.freeze()
    worker.run(code, fork_server.serve(starter, listener))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
