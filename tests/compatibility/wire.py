"""Talks to a daemon. None of parpm's own code frames or reads the messages."""

import json
import socket
from contextlib import contextmanager, suppress

import msgpack


def request(kind, **fields):
    message = msgpack.packb({"protocol": 1, "type": kind, **fields})
    return len(message).to_bytes(4) + message


@contextmanager
def replies_to(path, sent):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.settimeout(120)
        connection.connect(str(path))
        if sent:
            connection.sendall(sent)
        yield _replies(stream)


def exchange(path, sent):
    """Every reply but `working`, which comes only if the machine is slow."""
    with replies_to(path, sent) as replies:
        return [reply for reply in replies if reply["type"] != "working"]


def _replies(stream):
    # A daemon that refuses leaves the rest of the request unread, which resets the connection.
    with suppress(ConnectionResetError):
        while length := stream.read(4):
            reply = msgpack.unpackb(stream.read(int.from_bytes(length)))
            # JSON has no bytes.
            yield json.loads(json.dumps(reply, default=lambda data: {"bytes": data[:4].hex()}))
