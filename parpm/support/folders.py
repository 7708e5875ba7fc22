"""Where parpm keeps files between runs. The launcher imports this for every file, so paths are plain strings."""

import os


def user_cache(name: str) -> str:
    """The place of a downloaded toolchain, the launcher's settings or, by default, the compile cache."""
    return os.path.join(os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser("~/.cache"), "parpm", name)


def compile_cache() -> str:
    return os.path.abspath(os.environ.get("PARPM_CACHE_DIR") or user_cache("compiled"))
