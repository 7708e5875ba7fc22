"""Identifies the program that does the work, for cache keys, the daemon and clusters."""

import os
import sys

import parpm.version as version
import parpm_workers
from parpm.support.errors import ParpmError
from parpm.support.fingerprints import source_digest


def installation() -> dict[str, object]:
    """parpm's version and a digest of its code, as that is on disk now."""
    try:
        return {
            "version": version.__version__,
            "code": source_digest([os.path.dirname(version.__file__), *parpm_workers.__path__]),
        }
    except OSError as error:
        raise ParpmError(f"cannot read {error.filename}: {error.strerror}") from error


def with_python() -> dict[str, object]:
    """The installation, and the places that decide which plugins are installed and what their imports find."""
    places = [sys.prefix, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return {**installation(), "Python": [os.path.realpath(place) for place in places]}
