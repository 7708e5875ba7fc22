"""A Dask scheduler and workers on loopback, as processes that a test can kill."""

import json
import os
import subprocess
import sys
import time

import psutil

from tests.daemons import has_ended


class Farm:
    def __init__(self, folder, tls_flags=()):
        self._folder, self._tls_flags, self._processes = folder, tls_flags, []
        self._protocol = "tls" if tls_flags else "tcp"

    def __enter__(self):
        announcement = self._folder / "scheduler.json"
        flags = ("--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={announcement}")
        self.scheduler = self._start("scheduler", *flags)
        while not (announcement.exists() and announcement.read_text().endswith("}")):
            assert self.scheduler.poll() is None, (self._folder / "log").read_text()
            time.sleep(0.05)
        self.address = json.loads(announcement.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self._processes:
            self.kill(process)

    def add_worker(self, name, env=None):
        """Returns once it has joined."""
        flags = ("--no-nanny", "--nthreads=1", "--dashboard-address=127.0.0.1:0", f"--name={name}")
        worker = self._start("worker", self.address, *flags, env=env)
        joined = (self._folder / "log").read_text().count("Registered to:")
        while (self._folder / "log").read_text().count("Registered to:") == joined:
            assert worker.poll() is None, (self._folder / "log").read_text()
            time.sleep(0.05)
        return worker

    def kill(self, process):
        """Its children must follow by themselves."""
        children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.kill()
        process.wait()
        # Not until they are reaped, which a container's first process may take seconds to do.
        deadline = time.monotonic() + 10
        while not all(has_ended(child.pid) for child in children):
            assert time.monotonic() < deadline, "a child outlived it"
            time.sleep(0.02)

    def _start(self, role, *flags, env=None):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *flags, *self._tls_flags]
        command += ["--host=127.0.0.1", "--no-dashboard", f"--protocol={self._protocol}"]
        environment = {**os.environ, "TMPDIR": str(self._folder), **(env or {})}
        with (self._folder / "log").open("a") as log:
            self._processes.append(subprocess.Popen(command, cwd=self._folder, env=environment, stdout=log, stderr=log))
        return self._processes[-1]
