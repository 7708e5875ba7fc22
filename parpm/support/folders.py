"""Where parpm keeps files between runs. The launcher imports this for every file, so paths are plain strings."""

import os

from parpm.support.settings import setting


def user_cache(name: str) -> str:
    """The place of a downloaded toolchain, the launcher's settings or, by default, the compile cache."""
    return os.path.join(os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser("~/.cache"), "parpm", name)


def compile_cache() -> str:
    return os.path.abspath(setting("cache_dir") or user_cache("compiled"))
