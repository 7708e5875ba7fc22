"""A Dask cluster gives the bytes of a local compile, or one clear error."""

import datetime
import json
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import distributed
import pytest
import trio
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import parpm
from parpm.driver.compilation import compile_inputs
from parpm.driver.pools import open_pool
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.support.inputs import Input
from parpm_workers.pools.cluster import Cluster
from tests.programs import many_functions
from tests.workbench import PARPM
from tests.workers.farm import Farm

pytestmark = pytest.mark.thorough

COMPILE = ("compile", "big.c.bc", "--no-cache", "--shard-size=200")


@pytest.fixture
def farm_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("farm")


@pytest.fixture(autouse=True)
def module(work):
    return work.bitcode(work.write("big.c", many_functions(20)))


@pytest.fixture
def short_module(work, module):
    """Where nothing has to happen in the middle of the compile. It still makes several shards."""
    work.bitcode(work.write("big.c", many_functions(6)))


def on(address):
    return ("--backend=dask", f"--scheduler={address}", "-o", "remote.o")


def local_object(work, *flags):
    output, stats = work.compile(*COMPILE[1:], *flags, output="local.o")
    assert stats["shards"] > 1
    return output.read_bytes()


def refusal(work, *flags, env=None):
    """The one line that a failed compile prints."""
    earlier = work.write("remote.o", "earlier")
    done = work.parpm(*COMPILE, *flags, env=env, check=False)
    assert (done.returncode, done.stderr.count("\n"), earlier.read_text()) == (1, 1, "earlier"), done.stderr
    return done.stderr


def compile_disturbed(work, address, disturb):
    """Calls `disturb` once the cluster has finished a job. Returns the exit status and what was printed after."""
    command = [*PARPM, *COMPILE, *on(address), "-vv", "--log-format=json"]
    with subprocess.Popen(command, cwd=work.folder, stderr=subprocess.PIPE, text=True) as client:
        assert any(json.loads(line).get("kind") == "optimise" for line in client.stderr)
        disturb()
        rest = client.stderr.read()
    return client.returncode, rest


def test_killing_a_worker_changes_nothing_and_killing_all_is_an_error(work, farm_folder, monkeypatch):
    with Farm(farm_folder) as farm:
        first, second = farm.add_worker("first"), farm.add_worker("second")
        status, log = compile_disturbed(work, farm.address, lambda: farm.kill(first))
        assert status == 0, log
        assert (work.folder / "remote.o").read_bytes() == local_object(work)
        assert work.output_of("remote.o") == work.output_of("big.c")
        traffic = json.loads(log.splitlines()[-1])
        assert traffic["jobs"] > 10
        assert traffic["sent"] > traffic["jobs"] * 500

        monkeypatch.setenv("PARPM_CLUSTER_TIMEOUT", "3")
        status, log = compile_disturbed(work, farm.address, lambda: farm.kill(second))
        assert (status, "Traceback" in log) == (1, False)
        assert "has lost all its workers" in log


def test_losing_the_last_worker_with_a_finished_result_is_an_error(work, farm_folder, monkeypatch):
    monkeypatch.setenv("PARPM_CLUSTER_TIMEOUT", "3")
    fetch = distributed.Future.result

    def fetch_too_late(future):
        future.exception()
        farm.kill(worker)
        return fetch(future)

    monkeypatch.setattr(distributed.Future, "result", fetch_too_late)
    inputs = [Input("big", (work.folder / "big.c.bc").read_bytes())]
    with Farm(farm_folder) as farm:
        worker = farm.add_worker("only")
        with (
            closing(open_pool("dask", 1, cluster=Cluster(farm.address))) as pool,
            pytest.raises(parpm.ParpmError, match="has lost all its workers"),
        ):
            trio.run(compile_inputs, inputs, parpm.Options(shard_size=1500), pool)


def test_plugins_travel_with_their_jobs_and_a_crash_spares_the_worker(work, farm_folder, short_module):
    marker = (Path(__file__).parents[2] / "examples/plugins/insert_asm.py").read_text()
    with Farm(farm_folder) as farm:
        worker = farm.add_worker("only")
        crash = marker.replace("Builder.at_start(function.entry).inline_asm(self.text)", "__import__('os').abort()")
        work.write("mark.py", crash)
        done = work.parpm(*COMPILE, *on(farm.address), "--shard-size=1500", "--plugin=mark.py", check=False)
        assert (done.returncode, "SIGABRT" in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
        assert worker.poll() is None

        # The same name with other code: the worker must not keep what it has loaded.
        for text in ("nop", "nop; nop"):
            work.write("mark.py", marker.replace('"nop"', f'"{text}"'))
            work.parpm(*COMPILE, *on(farm.address), "--plugin=mark.py")
            assert (work.folder / "remote.o").read_bytes() == local_object(work, "--plugin=mark.py")
        assert work.output_of("remote.o") == work.output_of("big.c")


def test_a_worker_with_other_versions_is_refused_by_name(work, farm_folder):
    other_llvm, real = farm_folder / "llvm/lib/libLLVM.so.22.1-rust-other", find_toolchain().library
    other_llvm.parent.mkdir(parents=True)
    other_llvm.symlink_to(real)
    # The worker starts in this folder, so it imports the copy.
    shutil.copytree(Path(parpm.__file__).parent, farm_folder / "parpm")
    (farm_folder / "parpm/version.py").write_text('__version__ = "0.0.1"\n')

    with Farm(farm_folder) as farm:
        farm.add_worker("stale", env={"PARPM_LLVM": str(other_llvm)})
        worker, _, client = refusal(work, *on(farm.address)).partition("this client has")
    assert all(part in worker for part in ("worker stale at tcp://127.0.0.1", "parpm 0.0.1", other_llvm.name))
    assert f"parpm {parpm.__version__}" in client


def certificate(folder, name):
    """A self-signed certificate and its key, in one file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    day = datetime.timedelta(days=1)
    signed = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / name).write_bytes(signed.public_bytes(pem) + private)
    return folder / name


def test_tls_admits_only_a_trusted_client_and_a_lost_scheduler_is_an_error(work, farm_folder, monkeypatch):
    trusted, stranger = certificate(farm_folder, "trusted"), certificate(farm_folder, "stranger")
    tls = (f"--tls-ca-file={trusted}", f"--tls-cert={trusted}")
    with Farm(farm_folder, tls) as farm:
        farm.add_worker("secure")
        work.parpm(*COMPILE, *on(farm.address), *tls)
        assert (work.folder / "remote.o").read_bytes() == local_object(work)
        impatient = {"PARPM_CLUSTER_TIMEOUT": "1"}
        assert "cannot connect" in refusal(work, *on(farm.address), tls[0], f"--tls-cert={stranger}", env=impatient)

        # Dask's own configuration can name the files too.
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(trusted))
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT", str(trusted))
        monkeypatch.setenv("PARPM_CLUSTER_TIMEOUT", "3")
        status, log = compile_disturbed(work, farm.address, lambda: farm.kill(farm.scheduler))
        assert (status, "Traceback" in log) == (1, False), log
        assert farm.address in log.splitlines()[-1] or farm.address in log.splitlines()[-2]


def test_an_absent_scheduler_is_one_error(work):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert f"cannot connect to the Dask scheduler {address}" in refusal(
            work, *on(address), env={"PARPM_CLUSTER_TIMEOUT": "0.2"}
        )
        assert "must start with tls://" in refusal(work, *on(address), "--tls-cert=big.c", "--tls-ca-file=big.c")
        assert "go together" in refusal(work, f"--scheduler={address}", "-o", "remote.o")


def test_flags_stay_with_their_compile_and_named_files_are_read_here(work, farm_folder, short_module):
    sections = "--llvm-arg=-basic-block-sections=list"
    work.write("list", "v1\nf f0\nc 0\n")
    with Farm(farm_folder) as farm:
        farm.add_worker("only")
        for flags in (["--llvm-arg=-opt-disable=instcombine"], [], [sections]):
            work.parpm(*COMPILE, *flags, *on(farm.address))
            assert (work.folder / "remote.o").read_bytes() == local_object(work, *flags)
