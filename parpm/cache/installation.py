"""Identifies the program that does the work, for cache keys, the daemon and clusters."""

import os
import sys
from functools import cache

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


first_installation = cache(installation)
"""As it was when this process first asked, which stands for the code that it has loaded."""


def python_places() -> list[str]:
    """They decide which plugins are installed, and what their imports find."""
    places = [sys.prefix, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return [os.path.realpath(place) for place in places]


def with_python() -> dict[str, object]:
    return {**installation(), "Python": python_places()}
