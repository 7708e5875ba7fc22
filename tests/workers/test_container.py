"""The commands in the container files work outside a container."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from tests.programs import many_functions

pytestmark = pytest.mark.thorough

DOCKER = Path(__file__).parents[2] / "docker"


@pytest.fixture(autouse=True)
def installed_commands(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))


def healthy(work, env):
    status = work.run(DOCKER / "health.sh", env=env, check=False).returncode
    assert status in (0, 1), "Docker reserves other statuses"
    return status == 0


@contextmanager
def service(work, command, env):
    assert not healthy(work, env)
    with subprocess.Popen(command, cwd=work.folder, env={**os.environ, **env}) as process:
        try:
            while not healthy(work, env):
                assert process.poll() is None
                time.sleep(0.5)
            yield
        finally:
            process.terminate()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def test_the_images_command_serves_until_it_is_stopped(work, tmp_path_factory):
    command = json.loads(re.search(r"^CMD (.*)", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)[1])
    env = {"PARPM_SOCKET": str(tmp_path_factory.mktemp("run") / "socket")}
    with service(work, command, env):
        assert json.loads(work.parpm("daemon", "status", "--json", env=env).stdout)["socket"] == env["PARPM_SOCKET"]
    assert not healthy(work, env)


def test_the_compose_files_cluster_compiles_for_the_launcher(work):
    services = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
    scheduler_port = free_port()

    def on_loopback(text, health_port=""):
        text = text.replace("=scheduler", "=127.0.0.1").replace("//scheduler", "//127.0.0.1")
        return text.replace("8786", scheduler_port).replace("8787", health_port)

    work.write("big.c", many_functions(8))
    with ExitStack() as running:
        for name in ("scheduler", "worker"):
            port = free_port()
            env = {key: on_loopback(value, port) for key, value in services[name]["environment"].items()}
            running.enter_context(service(work, [on_loopback(word, port) for word in services[name]["command"]], env))
        env = {key: on_loopback(value) for key, value in services["client"]["environment"].items()}
        env |= {"PARPM_LOG": "1", "PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "200", "PARPM_CONFIG": ""}
        clang = Path(os.environ["PARPM_LLVM"], "bin/clang")
        assert " shards): " in work.parpm("cc", clang, "-O2", "-c", "big.c", env=env).stderr
    assert work.output_of("big.o") == work.output_of("big.c")
