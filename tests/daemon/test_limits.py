"""A daemon that is short of memory refuses what is over its limits, however much a client goes on to send."""

import resource

import psutil

from parpm.daemon.protocol import MAX_INPUTS_SIZE, MAX_REQUEST_SIZE
from parpm_workers.wire import frame
from tests.daemons import eventually, printed_by, program_printing, replies, send_raw

ROOM = 64 << 20


def request_for(size):
    return frame({"protocol": 1, "type": "compile", "inputs": [["a.ll", size]]})


def test_refusals_take_no_memory(start_daemon, work):
    daemon, flood = start_daemon("--queue", "1", "--stall-timeout", "0"), bytes(2 * ROOM)
    pid = daemon.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_AS)
    resource.prlimit(pid, resource.RLIMIT_AS, (psutil.Process(pid).memory_info().vms + ROOM, usual[1]))

    def refusal(start):
        (reply,) = replies(send_raw(daemon, start, flood))
        return f"{reply['reason']}: {reply['message']}"

    for size in (MAX_REQUEST_SIZE + 1, 2**32 - 1):
        assert refusal(size.to_bytes(4)).startswith("too-large: a message of")
    assert refusal(request_for(MAX_INPUTS_SIZE + 1)).startswith("too-large: the input is over")
    # An array that claims four billion elements.
    assert refusal(b"\0\0\0\5\xdd\xff\xff\xff\xff").startswith("malformed")
    assert refusal(request_for(len(flood))) == "busy: the daemon is busy: it has no memory for the input"
    with send_raw(daemon, request_for(1)):
        eventually(lambda: daemon.status()["queue"]["length"] == 1)
        assert refusal(request_for(len(flood))).startswith("busy: the daemon is busy: its queue is full")
    eventually(lambda: daemon.status()["queue"]["length"] == 0)

    resource.prlimit(pid, resource.RLIMIT_AS, usual)
    assert printed_by(work, daemon.client().compile(program_printing(5)).output) == "5"
    assert daemon.log.read_text() == ""
