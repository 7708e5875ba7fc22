"""Who gets in, and what becomes of messages that are oversized, malformed or stalled."""

import os
import random
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import parpm
from parpm.cache.installation import with_python
from parpm.daemon.protocol import MAX_INPUTS_SIZE, MAX_REQUEST_SIZE, compile_request
from parpm.daemon.requests import CompileRequest, Refusal, parse_request
from parpm.daemon.server import SPARE_CONNECTIONS
from parpm.support.inputs import Input
from parpm_workers.packing import pack, unpack
from parpm_workers.wire import frame
from tests.daemons import eventually, printed_by, program_printing, replies, send_compile, send_raw

COMPILE = {"protocol": 1, "type": "compile", "inputs": [["a.ll", 1]]}
STATUS = frame({"protocol": 1, "type": "status"})
SERVE_ANOTHER_USER = """
import os, sys
from parpm.daemon.server import run_daemon
from parpm.daemon.settings import Settings
run_daemon(sys.argv[1], Settings.from_environment({"PARPM_DAEMON_JOBS": "1"}), os.geteuid() + 1)
"""
NOBODY = 65534


@pytest.mark.parametrize(
    ("sent", "reason", "message"),
    [
        ((MAX_REQUEST_SIZE + 1).to_bytes(4), "too-large", "over the limit"),
        (frame({**COMPILE, "inputs": [["a", MAX_INPUTS_SIZE], ["b", 1]]}), "too-large", "limit of 1 GiB"),
        (b"\0\0\0\1\xc1", "malformed", "not valid msgpack"),
        (b"\0\0\0\0", "malformed", "not valid msgpack"),
        ((5000).to_bytes(4) + b"\x91" * 5000, "malformed", "not valid msgpack"),
        (frame([1, 2]), "malformed", "must be a map"),
        (frame({**COMPILE, "protocol": 2}), "version", "version 1 of the protocol"),
        (frame({**COMPILE, "type": "dance"}), "malformed", "'dance'"),
        (frame({**COMPILE, "colour": 1}), "malformed", "unknown field 'colour'"),
        (frame({**COMPILE, "inputs": [["a", -1]]}), "malformed", "negative"),
        (frame({**COMPILE, "options": {"turbo": True}}), "malformed", "unknown option 'turbo'"),
        (frame({**COMPILE, "options": {"shard_size": "big"}}), "malformed", "shard_size cannot be 'big'"),
        (frame({**COMPILE, "options": {"shard_size": 0}}), "malformed", "at least 1"),
        (frame({**COMPILE, "options": {"plugins": ["mine.py"]}}), "malformed", "not an absolute path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_reason(daemon, sent, reason, message):
    (reply,) = replies(send_raw(daemon, sent))
    assert (reply["type"], reply["reason"]) == ("refused", reason)
    assert message in reply["message"]


def test_stalled_clients_hold_up_nobody_and_are_dropped(start_daemon, work):
    daemon = start_daemon("--stall-timeout", "2")
    stalled = [send_raw(daemon, sent) for sent in (b"", b"\0\0", STATUS[:-1], frame(COMPILE))]
    assert printed_by(work, daemon.client().compile(program_printing(2)).output) == "2"
    assert [replies(connection)[0]["reason"] for connection in stalled] == ["stalled"] * 4

    large_output = b'@data = global [2000000 x i8] zeroinitializer, section ".data"\n'
    with send_compile(daemon, large_output):
        eventually(lambda: daemon.status()["jobs"]["completed"] == 2)
        eventually(lambda: daemon.status()["queue"]["length"] == 0)


def test_connections_and_queued_bytes_are_limited(start_daemon):
    daemon = start_daemon("--queue", "3", "--stall-timeout", "0")
    connections = [send_raw(daemon, frame({**COMPILE, "inputs": [["a", MAX_INPUTS_SIZE]]})) for _ in range(2)]
    eventually(lambda: daemon.status()["queue"]["length"] == 2)
    assert "queue is full" in replies(send_raw(daemon, frame(COMPILE)))[0]["message"]
    connections += [send_raw(daemon) for _ in range(SPARE_CONNECTIONS + 1)]

    def is_refused():
        return "too many connections" in replies(send_raw(daemon, STATUS))[0].get("message", "")

    eventually(is_refused)
    for connection in connections:
        connection.close()
    eventually(lambda: not is_refused())


def test_damaged_requests_leave_the_daemon_serving(daemon, work):
    chance, source = random.Random(1), program_printing(1)
    # No paths, since a damaged one would name somewhere outside the test's folders.
    fields = {"inputs": [["a.ll", len(source)]], "options": {"level": "2", "exact": False}, "use_cache": False}
    good, kinds = frame({**COMPILE, **fields}), set()
    for _ in range(400):
        damaged = bytearray(good)
        start = chance.randrange(len(damaged))
        damaged[start : start + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
        connection = send_raw(daemon, damaged, source)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        kinds |= {reply.get("reason", reply["type"]) for reply in replies(connection)}
    assert {"malformed", "too-large"} <= kinds
    assert printed_by(work, daemon.client().compile(source).output) == "1"
    assert daemon.log.read_text() == ""


VALUES = some.recursive(
    some.none() | some.booleans() | some.integers() | some.floats() | some.text() | some.binary(),
    lambda inner: some.lists(inner, max_size=3) | some.dictionaries(some.text(), inner, max_size=3),
    max_leaves=5,
)
TUPLES = [name for name, default in parpm.Options().to_data().items() if default == ()]
FIELDS = [*CompileRequest.__annotations__, "protocol", "type"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    some.dictionaries(some.sampled_from(FIELDS), VALUES, max_size=1),
    some.dictionaries(some.sampled_from(list(parpm.Options().to_data())), VALUES, max_size=1),
)
def test_any_values_give_a_refusal_or_a_request_that_can_be_sent_on(fields, options):
    message = {**COMPILE, "options": options, **fields}
    try:
        request = parse_request(message, {"version": "1"})
    except Refusal as refusal:
        assert refusal.reason in ("malformed", "version", "too-large") and str(refusal)
        assert fields or options, "the unchanged request was refused"
        return
    assert request.inputs == tuple(map(tuple, message["inputs"]))
    sent_on = unpack(pack(request.options.to_data()))
    assert sent_on == parpm.Options().to_data() | {name: [] for name in TUPLES} | message["options"]


def test_every_option_reaches_the_daemon_as_it_was_given(tmp_path):
    options = parpm.Options(level="s", shard_size=3, llvm_args=("-a", "-b"), plugins=(str(tmp_path / "p.py"),))
    message, _ = compile_request([Input("a", b"x")], options.to_data(), use_cache=True, verify_cache=False)
    assert parse_request(unpack(message[4:]), with_python()).options == options


def test_another_user_is_refused_even_if_the_socket_lets_them_connect(start_daemon, socket_path):
    if os.geteuid() == 0:
        daemon = start_daemon()
        daemon.socket.parent.chmod(0o755)
        daemon.socket.chmod(0o666)
        os.seteuid(NOBODY)
        try:
            connection = send_raw(daemon, STATUS)
            with pytest.raises(parpm.DaemonUnavailable, match="another user's socket"):
                daemon.status()
        finally:
            os.seteuid(0)
        assert [reply["reason"] for reply in replies(connection)] == ["forbidden"]
    # Only root can be a second user, but anyone can start a daemon that is for one.
    with subprocess.Popen([sys.executable, "-c", SERVE_ANOTHER_USER, socket_path]) as server:
        try:

            def answer():
                with suppress(FileNotFoundError, ConnectionRefusedError):
                    return replies(send_raw(SimpleNamespace(socket=socket_path), STATUS))

            assert [reply["reason"] for reply in eventually(answer)] == ["forbidden"]
        finally:
            server.terminate()


def test_a_folder_that_others_can_change_is_refused(work, socket_path):
    folder = Path(socket_path).parent
    folder.mkdir()
    folder.chmod(0o777)
    done = work.parpm("daemon", "start", check=False)
    assert done.returncode == 1 and f"other users can change {folder}" in done.stderr
    assert not list(folder.iterdir())
