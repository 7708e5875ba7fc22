"""The stored protobuf sources are keyed by a constant, which must change with them."""

import hashlib

from bench.corpus import programs
from bench.quality.generated import protobuf_messages

SOURCES_OF_KEY = {"d3b2f74d8f71": "64179b87e6cd"}


def test_the_key_of_the_protobuf_sources_changes_with_them(tmp_path):
    protobuf_messages.write_sources(tmp_path, programs._MESSAGE_LEVELS)
    sources = b"".join(path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert hashlib.sha256(sources).hexdigest()[:12] == SOURCES_OF_KEY[programs._MESSAGES_KEY[:12]]
