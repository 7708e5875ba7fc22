"""Compile on a Dask cluster whose workers share neither a network stack nor a temporary folder with the client.

Run as root with `python -m bench cluster`. It needs iproute2 and util-linux. All traffic stays on a bridge
inside a network namespace of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bench.corpus.programs import PROGRAMS
from bench.support.commands import BenchError, run, system_tool
from bench.support.report import print_table, progress
from parpm.driver.stats import StageRecord
from parpm.driver.trace import stages_of
from parpm.speedup.measure import CommandFailed, kill_if_running

PARPM = (sys.executable, "-m", "parpm")
HUB = "10.77.0.1"
SCHEDULER = f"tcp://{HUB}:8786"
START_SECONDS = 120
TASK_SECONDS = 0.015
LINK_BYTES_PER_SECOND = 125e6
# The client's input, output and scratch files are all under the folder that this covers with an empty one.
WITH_FOLDER_HIDDEN = ("sh", "-c", 'mount -t tmpfs tmpfs "$0" && cd "$0" && exec "$@"')


class Measurement(NamedTuple):
    rows: list[list[str]]
    """For the table: the whole cluster, then the cluster that loses a worker."""
    local_trace: dict[str, Any]
    bytes_on_wire: int


@dataclass
class Cluster:
    folder: Path
    hub: str
    """The namespace of the bridge, the scheduler and the client."""
    workers: list["subprocess.Popen[bytes]"]

    def compile(self, bitcode: Path, *flags: str, kill_a_worker: bool = False) -> tuple[bytes, dict[str, Any]]:
        """The object, and the client's count of jobs and bytes."""
        output = self.folder / "remote.o"
        command = [*_inside(self.hub), *PARPM, "compile", str(bitcode), "-o", str(output), "--no-cache", *flags]
        command += ["--backend=dask", f"--scheduler={SCHEDULER}", "-vv", "--log-format=json"]
        environment, lines, finished = {**os.environ, "TMPDIR": str(self.folder)}, [], 0
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as client:
            for line in client.stderr or ():
                lines.append(line)
                finished += '"optimise"' in line
                if kill_a_worker and finished == len(self.workers) + 1:
                    kill_if_running(self.workers.pop())
                    kill_a_worker = False
        if client.returncode:
            raise CommandFailed(command, client.returncode, "".join(lines))
        if kill_a_worker:
            raise BenchError("the compile was over before a worker could be killed")
        return output.read_bytes(), json.loads(next(line for line in lines if '"cluster_traffic"' in line))

    def bytes_on_wire(self) -> int:
        """In both directions between the hub and the workers, as the kernel counts them."""
        (bridge,) = json.loads(run([system_tool("ip"), "-n", self.hub, "-json", "-stats", "link", "show", "bridge0"]))
        return int(bridge["stats64"]["rx"]["bytes"] + bridge["stats64"]["tx"]["bytes"])


@contextmanager
def isolated_cluster(folder: Path, size: int) -> Iterator[Cluster]:
    ip, log = system_tool("ip"), folder / "cluster.log"
    with ExitStack() as stack:

        def namespace(role: str) -> str:
            name = f"parpm-{os.getpid()}-{role}"
            run([ip, "netns", "add", name])
            stack.callback(run, [ip, "netns", "delete", name])
            run([ip, "-n", name, "link", "set", "lo", "up"])
            return name

        def start(place: list[str], role: str, host: str, *flags: str) -> "subprocess.Popen[bytes]":
            command = [*place, sys.executable, "-m", f"distributed.cli.dask_{role}", f"--host={host}", *flags]
            command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            with log.open("ab") as sink:
                environment = {**os.environ, "TMPDIR": str(folder)}
                process = subprocess.Popen(command, env=environment, stdout=sink, stderr=sink, process_group=0)
            stack.callback(kill_if_running, process)
            return process

        cluster = Cluster(folder, namespace("hub"), [])
        run([ip, "-n", cluster.hub, "link", "add", "bridge0", "up", "type", "bridge"])
        run([ip, "-n", cluster.hub, "address", "add", f"{HUB}/24", "dev", "bridge0"])
        start(_inside(cluster.hub), "scheduler", HUB)
        for number in range(size):
            own, host, port = namespace(f"worker{number}"), f"10.77.0.{number + 2}", f"port{number}"
            run([ip, "-n", cluster.hub, "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", own])
            run([ip, "-n", cluster.hub, "link", "set", port, "master", "bridge0", "up"])
            run([ip, "-n", own, "address", "add", f"{host}/24", "dev", "eth0"])
            run([ip, "-n", own, "link", "set", "eth0", "up"])
            # `ip netns exec` also gives each command a mount namespace.
            place = [*_inside(own), *WITH_FOLDER_HIDDEN, str(folder)]
            cluster.workers.append(start(place, "worker", host, SCHEDULER, "--nthreads=1", "--no-nanny"))
        deadline = time.monotonic() + START_SECONDS
        while log.read_text().count("Registered to:") < size:
            if time.monotonic() > deadline or any(worker.poll() is not None for worker in cluster.workers):
                raise BenchError(f"the Dask workers did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)
        yield cluster


def measure(source: Path, folder: Path, workers: int, *flags: str) -> Measurement:
    bitcode, local, trace = folder / "input.bc", folder / "local.o", folder / "trace.json"
    bitcode.write_bytes(source.read_bytes())
    run([*PARPM, "compile", bitcode, "-o", local, "--no-cache", "-j1", "--trace", trace, *flags])
    rows, on_wire = [], []
    with isolated_cluster(folder, workers) as cluster:
        for case, kill in (("all workers", False), ("one killed midway", True)):
            before = cluster.bytes_on_wire()
            code, traffic = cluster.compile(bitcode, *flags, kill_a_worker=kill)
            if code != local.read_bytes():
                raise BenchError(f"with {case}, the cluster's object differs from the local one")
            on_wire.append(cluster.bytes_on_wire() - before)
            sizes = (bitcode.stat().st_size, traffic["sent"], traffic["received"], on_wire[-1])
            rows.append([case, "identical", str(traffic["jobs"]), *(f"{size / 1e6:.2f}" for size in sizes)])
    return Measurement(rows, json.loads(trace.read_text()), on_wire[0])


def projected_seconds(stages: list[StageRecord], threads: int, client_cores: int, traffic: int) -> float:
    """A stage takes as long as its tightest bound: the cluster, its longest chain, the client's cores or link."""
    portable = [job for stage in stages for job in stage.jobs if job.kind == "optimise"]
    total = 0.0
    for stage in stages:
        on_client = sum(job.end - job.start for job in stage.jobs if job.kind != "optimise")
        if stage.is_barrier:
            total += on_client
            continue
        sent = [job for job in stage.jobs if job.kind == "optimise"]
        jobs = [job._replace(end=job.end + TASK_SECONDS) if job in sent else job for job in stage.jobs]
        delayed = StageRecord(stage.name, stage.shards, is_barrier=False, jobs=jobs)
        on_link = traffic * len(sent) / len(portable) / LINK_BYTES_PER_SECOND
        on_cluster = max(sum(delayed.shard_seconds()) / threads, delayed.critical_path())
        total += max(on_cluster, on_client / client_cores, on_link)
    return total


def print_projection(trace: dict[str, Any], traffic: int) -> None:
    stages, recorded = stages_of(trace)
    outside_jobs = recorded - sum(stage.seconds for stage in stages)
    rows = []
    for threads in (2, 4, 8, 16, 32, 64):
        times = [outside_jobs + projected_seconds(stages, threads, cores, traffic) for cores in (2, 8)]
        rows.append([str(threads), *(f"{seconds:.1f} s, {recorded / seconds:.1f}x" for seconds in times)])
    note = f"From a trace of {recorded:.1f} s on one worker. Assumes 1 Gbit/s and {TASK_SECONDS * 1000:g} ms a task."
    print_table("A projection, not a measurement", ["worker threads", "2-core client", "8-core client"], rows, note)


def _inside(namespace: str) -> list[str]:
    return [str(system_tool("ip")), "netns", "exec", namespace]


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench cluster", description=__doc__)
    parser.add_argument("program", nargs="?", choices=PROGRAMS, default="sqlite")
    parser.add_argument(
        "--workers", type=int, choices=range(2, 33), metavar="N", default=3, help="2 to 32 (default: 3)"
    )
    arguments = parser.parse_args(words)
    progress(f"{arguments.program}: compiling here, then twice on {arguments.workers} workers")
    with tempfile.TemporaryDirectory(prefix="parpm-cluster-") as folder:
        rows, trace, traffic = measure(PROGRAMS[arguments.program].bitcode(), Path(folder), arguments.workers)
    columns = ["cluster", "object", "jobs", "bitcode (MB)", "sent (MB)", "received (MB)", "on the wire (MB)"]
    print_table(f"{arguments.program} on {arguments.workers} isolated workers", columns, rows)
    print_projection(trace, traffic)
