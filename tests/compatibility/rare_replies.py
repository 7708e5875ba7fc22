"""Brings about the daemon's replies that depend on its circumstances, which a recorded request cannot."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from unittest.mock import patch

from bench.support.own_daemon import own_daemon
from tests.compatibility.wire import exchange, replies_to, request

ENDLESS_PASS = """
import threading
from parpm.plugin import ModulePass

class Endless(ModulePass):
    def run(self, module, context):
        threading.Event().wait()
"""
SERVE_ANOTHER_USER = """
import os, sys
from parpm.daemon.server import run_daemon
from parpm.daemon.settings import Settings
run_daemon(sys.argv[1], Settings.from_environment({"PARPM_DAEMON_JOBS": "1"}), os.geteuid() + 1)
"""


def rare_replies(work, release):
    module = (release / "module.ll").read_bytes()
    options = {"plugins": [str(work.write("endless.py", ENDLESS_PASS))], "passes": "endless"}
    endless = request("compile", inputs=[["module.ll", len(module)]], options=options) + module
    # The daemon takes a change in where this leads for an upgrade.
    (link := work.folder / "packages").symlink_to("old")
    places = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(link))))
    found = {}
    with patch.dict(os.environ, PYTHONPATH=places), own_daemon("-j1", "--queue=1", "--stall-timeout=3") as daemon:
        with replies_to(daemon.socket, b"\0") as stalled, replies_to(daemon.socket, endless) as running:
            found["working"] = next(reply for reply in running if reply["type"] != "progress")
            (found["busy"],) = exchange(daemon.socket, endless)
            (found["stalled"],) = stalled
        link.unlink()
        link.symlink_to("new")
        (found["stopping"],) = exchange(daemon.socket, endless)
        found["forbidden"] = _reply_to_another_user(daemon.socket.with_name("other"))
    return found


def _reply_to_another_user(path):
    """Only root can be a second user, but anyone can start a daemon that is for one."""
    with subprocess.Popen([sys.executable, "-c", SERVE_ANOTHER_USER, path]) as server:
        try:
            while server.poll() is None:
                with suppress(FileNotFoundError, ConnectionRefusedError), replies_to(path, b"") as replies:
                    return next(replies)
                time.sleep(0.05)
        finally:
            server.terminate()
    raise AssertionError("the daemon did not start")
