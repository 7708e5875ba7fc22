"""The toolchain of this process, which can load only one."""

import threading

from parpm.llvm.toolchains.choice import choose_toolchain
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.llvm.versions import VERSIONS, Version
from parpm.support.errors import ParpmError

_settled: list[Toolchain] = []
_settling = threading.Lock()


def toolchain_in_use() -> Toolchain:
    if not _settled:
        use_in_this_process(choose_toolchain())
    return _settled[0]


def version_in_use() -> Version:
    return VERSIONS[toolchain_in_use().major]


def use_in_this_process(toolchain: Toolchain) -> None:
    with _settling:
        if not _settled:
            _settled.append(toolchain)
    if (loaded := _settled[0].library) != toolchain.library:
        raise ParpmError(f"this process runs {loaded}, and only the process back end can add {toolchain.library}")
