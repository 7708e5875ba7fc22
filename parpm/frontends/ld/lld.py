"""Finds the lld that `ld.parpm` stands in for."""

from parpm.frontends.settings import Settings
from parpm.llvm.toolchain import find_toolchain


def find_lld(settings: Settings) -> str:
    return settings.linker or str(find_toolchain().tool("ld.lld"))
