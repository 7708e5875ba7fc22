"""`parpm daemon`."""

import argparse
import json
import os
from dataclasses import fields

from parpm.cli.log_flags import add_log_flags, start_logs
from parpm.cli.streams import drop_unwritable_logs
from parpm.daemon import client
from parpm.daemon.address import socket_path
from parpm.daemon.protocol import DaemonGone
from parpm.daemon.settings import Settings, flag_for, variable_for
from parpm.daemon.starting import ensure_running
from parpm.daemon.status import Status
from parpm.support.errors import ParpmError

_EXAMPLES = """examples:
  parpm daemon start -j 8 --idle-exit 3600
  parpm compile --daemon big.bc -o big.o
  parpm daemon status --json

PARPM_SOCKET names the socket. Each setting has a variable too, like PARPM_DAEMON_IDLE_EXIT."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument("action", choices=("start", "stop", "status", "run"), help="`run` stays in the foreground")
    parser.add_argument("--json", action="store_true", help="print the status as JSON")
    add = parser.add_argument_group("settings for start and run (a time or size of 0 means no limit)").add_argument
    for setting in fields(Settings):
        about, short = setting.metadata, ["-j"] if setting.name == "jobs" else []
        meaning = f"{about['help']} (default: {about['default']})"
        add(*short, flag_for(setting.name), metavar=about["metavar"], help=meaning)
    add_log_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    path = socket_path()
    given = {setting.name: getattr(arguments, setting.name) for setting in fields(Settings)}
    overrides = {variable_for(name): text for name, text in given.items() if text is not None}
    if arguments.action == "run":
        from parpm.daemon.server import run_daemon  # Deferred: it imports trio.

        drop_unwritable_logs()
        start_logs(arguments)
        run_daemon(path, Settings.from_environment(overrides), os.geteuid())
    elif arguments.action == "start":
        _start(path, overrides, arguments)
    elif overrides:
        raise ParpmError(f"settings apply to start and run, not to {arguments.action}")
    elif arguments.action == "stop":
        _stop(path)
    else:
        status = client.status(path)
        print(json.dumps(status) if arguments.json else _describe(status))
    return 0


def _start(path: str, overrides: dict[str, str], arguments: argparse.Namespace) -> None:
    Settings.from_environment(overrides)
    log_flags = [*["-v"] * arguments.verbose, "--log-format", arguments.log_format]
    started = ensure_running(path, overrides, log_flags)
    where = f"at {path} (pid {client.status(path)['pid']})"
    print(f"started a daemon {where}" if started else f"a daemon is already running {where}, and keeps its settings")


def _stop(path: str) -> None:
    try:
        killed = client.stop(path)
        print(f"killed the silent daemon at {path} (pid {killed})" if killed else f"stopped the daemon at {path}")
    except DaemonGone:
        print(f"no daemon is running at {path}")


def _describe(status: Status) -> str:
    jobs, queue = {name: count for name, count in status["jobs"].items() if name != "active"}, status["queue"]
    active = status["jobs"]["active"]
    rows = [
        ("daemon", f"parpm {status['version']}, pid {status['pid']}, up {status['uptime_seconds']:.0f} s"),
        ("socket", status["socket"]),
        ("memory", f"{status['memory_bytes'] >> 20} MiB"),
        ("queue", f"{queue['length']} of {queue['limit']}, with {queue['waiting']} steps waiting for a worker"),
        ("jobs", ", ".join(f"{count} {name}" for name, count in jobs.items())),
        ("cache", ", ".join(f"{use['hits']} of {use['lookups']} {kind} hit" for kind, use in status["cache"].items())),
    ]
    for worker in status["workers"]:
        state = "busy" if worker["busy"] else "idle"
        rows.append(("worker", f"pid {worker['pid']}, {state}, {worker['memory_bytes'] >> 20} MiB"))
    rows += [("active", f"{job['name']}: {job['stage'] or 'starting'}, {job['seconds']:.1f} s") for job in active]
    return "\n".join(f"{name:8}{value}" for name, value in rows)
