"""Where parpm keeps files between runs."""

import os
from pathlib import Path


def user_cache() -> Path:
    """The parent of downloaded toolchains and, by default, of the compile cache."""
    import platformdirs  # Deferred: workers are told their paths and should start fast.

    return platformdirs.user_cache_path("parpm")


def compile_cache() -> Path:
    return Path(os.environ.get("PARPM_CACHE_DIR") or user_cache() / "compiled").absolute()
