"""Makes today's parpm write each of its documents, from a release's sample inputs."""

import json
import socket

import msgpack


def written_documents(work, release):
    module, plugin = release / "module.ll", release / "plugin.py"
    _, stats = work.compile(module, "-j1", "--shard-size=1", "--no-cache", "--trace", "trace.json")
    return {
        "stats": stats,
        "trace": json.loads((work.folder / "trace.json").read_text()),
        "plan": json.loads(work.parpm("plan", "--json", "--plugin", plugin, "--passes", "sroa,count,globaldce").stdout),
    }


def exchange(daemon, request):
    """The replies to a request's bytes. None of parpm's own code frames or reads them."""
    replies = []
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.settimeout(120)
        connection.connect(str(daemon.socket))
        connection.sendall(request)
        while length := stream.read(4):
            replies.append(msgpack.unpackb(stream.read(int.from_bytes(length))))
    # JSON has no bytes. A wait for `working` would take seconds, so it is there only on a slow machine.
    as_json = json.dumps(replies, default=lambda data: {"bytes": data[:4].hex()})
    return [reply for reply in json.loads(as_json) if reply["type"] != "working"]
