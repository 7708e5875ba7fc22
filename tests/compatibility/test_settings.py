"""parpm.toml and the environment variables keep their names, their meanings and their defaults."""

import math

import pytest

from bench.support.own_daemon import own_daemon
from parpm.daemon.settings import Settings as DaemonSettings
from parpm.frontends.settings import load_settings
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.support import settings

# A variable's text, the value that this means, and the default.
LAUNCHER = {
    "PARPM_PLUGINS": ("a.py:b", ("a.py", "b"), ()),
    "PARPM_PASSES": ("sroa", "sroa", None),
    "PARPM_LLVM_ARGS": ("-a -b", ("-a", "-b"), ()),
    "PARPM_MIN_SIZE": ("7", 7, 200_000),
    "PARPM_SHARD_SIZE": ("8", 8, None),
    "PARPM_EXACT": ("1", True, False),
    "PARPM_JOBS": ("9", 9, None),
    "PARPM_MEMORY": ("2G", 2 << 30, None),
    "PARPM_GROWTH_LIMIT": ("900", 900, None),
    "PARPM_CACHE": ("0", False, True),
    "PARPM_DAEMON": ("1", True, False),
    "PARPM_SCHEDULER": ("tls://scheduler.invalid", "tls://scheduler.invalid", None),
    "PARPM_TLS_CA_FILE": ("a.pem", "a.pem", None),
    "PARPM_TLS_CERT": ("b.pem", "b.pem", None),
    "PARPM_TLS_KEY": ("c.pem", "c.pem", None),
    "PARPM_HISTORY": ("0", False, True),
    "PARPM_REPRODUCIBLE": ("0", False, True),
    "PARPM_LINKER": ("ld.lld-22", "ld.lld-22", None),
    "PARPM_RUSTC_WRAPPER": ("sccache", "sccache", None),
    "PARPM_STATS": ("1", True, False),
    "PARPM_STATS_JSON": ("a.json", "a.json", None),
    "PARPM_TRACE": ("b.json", "b.json", None),
}
DAEMON = {
    "PARPM_DAEMON_JOBS": ("1000", 1000, None),
    "PARPM_DAEMON_QUEUE": ("3", 3, 256),
    "PARPM_DAEMON_IDLE_EXIT": ("4", 4, math.inf),
    "PARPM_DAEMON_DEADLINE": ("0", math.inf, 3600),
    "PARPM_DAEMON_STALL_TIMEOUT": ("0.5", 0.5, 10),
    "PARPM_DAEMON_MEMORY": ("3G", 3 << 30, math.inf),
    "PARPM_DAEMON_WORKER_MEMORY": ("2G", 2 << 30, 16 << 30),
    "PARPM_DAEMON_RECYCLE_MEMORY": ("500M", 500 << 20, 1 << 30),
}


@pytest.mark.parametrize("variable", [*LAUNCHER, *DAEMON])
def test_a_variable_sets_its_setting(variable, monkeypatch):
    def setting():
        if variable in LAUNCHER:
            return getattr(load_settings(), variable.removeprefix("PARPM_").lower())
        return getattr(DaemonSettings.from_environment({}), variable.removeprefix("PARPM_DAEMON_").lower())

    text, value, default = (LAUNCHER | DAEMON)[variable]
    # The daemon's workers default to this machine's cores.
    assert setting() == default or variable == "PARPM_DAEMON_JOBS"
    monkeypatch.setenv(variable, text)
    assert setting() == value


def test_the_cluster_timeout_is_in_seconds(monkeypatch):
    monkeypatch.setenv("PARPM_CLUSTER_TIMEOUT", "2.5")
    assert settings.setting("cluster_timeout") == 2.5


def test_llvm_is_taken_from_the_named_prefix(work):
    done = work.parpm("doctor", env={"PARPM_LLVM": str(work.folder)}, check=False)
    assert (done.returncode, str(work.folder) in done.stderr) == (1, True)


def test_every_key_of_the_settings_file_is_read(release, monkeypatch):
    monkeypatch.delenv("PARPM_CONFIG")
    monkeypatch.chdir(release)
    later = {"history": False, "reproducible": True, "linker": f"{release}/tools/ld.lld", "rustc_wrapper": "sccache"}
    later |= {"stats": True, "stats_json": "stats.json", "trace": "trace.json"}
    assert vars(load_settings()) == {
        **({} if release.name == "0.1.0" else later),
        **({} if release.name in ("0.1.0", "0.2.0") else {"memory": 4 << 30, "growth_limit": 5000}),
        **{"plugins": (f"{release}/./plugin.py",), "passes": "count", "llvm_args": ("-function-sections",)},
        **{"min_size": 0, "shard_size": 1, "exact": True, "jobs": 1, "cache": False, "daemon": True},
        **{"scheduler": "tls://scheduler.invalid:8786", "tls_ca_file": f"{release}/ca.pem"},
        **{"tls_cert": f"{release}/client.pem", "tls_key": f"{release}/client.key"},
    }


def test_variables_send_the_command_and_the_launcher_to_a_daemon(release, work):
    work.write("one.c", "int one(void) { return 1; }")
    work.write("other.toml", f'version = 1\nplugins = ["{release}/plugin.py"]\npasses = "count"\n')
    with own_daemon("-j1") as daemon:
        variables = {"PARPM_DAEMON": "1", "PARPM_SOCKET": str(daemon.socket)}
        work.parpm("compile", release / "module.ll", env=variables)
        variables |= {"PARPM_CONFIG": "other.toml", "PARPM_LOG": "./log"}
        done = work.parpm("cc", find_toolchain().tool("clang"), "-O2", "-c", "one.c", env=variables)
        assert daemon.status()["jobs"]["completed"] == 2
    assert done.stderr == "one=1\n"
    assert (work.folder / "log").read_text().startswith("parpm: compiled (")
