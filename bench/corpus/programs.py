"""Every program by its name, and those whose module is not simply one file of a package."""

import tempfile
from pathlib import Path

from bench.corpus.linked import LINKED
from bench.corpus.packages import NO_PACKAGE, Package
from bench.corpus.program import EMIT_UNOPTIMISED, HEADLINE, JIFF, SQLITE_DEBUG, WORKLOADS, ZSTD, Program
from bench.quality.generated import protobuf_messages
from bench.support.commands import llvm_tool, run, system_tool, version_of
from bench.support.store import file_digest, stored

_EIGEN = Package("pypi", "cmeel_eigen", "3.4.0.2", "4c6b712ed66126f397a598e416e0903b6407bae65ddb7905d29ac4fbef550ade")
_MESSAGE_LEVELS = 60
# Names the stored sources, whose path is in the bitcode. A test fails if they change and this does not.
_MESSAGES_KEY = "d3b2f74d8f719db498168ee7b826ae7d36bfe924df602cb9cafe518bf320feb6"


class _Instantiated(Program):
    """A library of headers, whose workload is the module."""

    def source_path(self) -> Path:
        return WORKLOADS / self.source

    def bitcode(self, level: str = "2") -> Path:
        (headers,) = _EIGEN.unpacked().glob("*/Eigen")
        return _emitted(self, level, f"-I{headers.parent}")


class _Generated(Program):
    """What protoc writes for some messages, in one file with the program that uses them."""

    def source_path(self) -> Path:
        def generate(folder: Path) -> None:
            folder.mkdir()
            protobuf_messages.generate(folder, _MESSAGE_LEVELS)
            (folder / self.source).write_text('#include "survey.pb.cc"\n#include "program.cc"\n')

        inputs = [version_of(system_tool("protoc")), _MESSAGES_KEY, _MESSAGE_LEVELS]
        return stored(self.name, inputs, generate) / self.source

    def bitcode(self, level: str = "2") -> Path:
        return _emitted(self, level)


class _Merged(Program):
    """What lld makes of a program's files for full LTO, before its own passes."""

    def bitcode(self, level: str = "2") -> Path:
        linked = LINKED["zstd"]

        def merge(output: Path) -> None:
            with tempfile.TemporaryDirectory() as scratch:
                flags = "-Wl,--lto-emit-llvm,--lto-newpm-passes=no-op-module"
                run(linked.link_command(linked.objects("full"), Path(scratch, "merged"), "full", flags))
                output.write_bytes(Path(scratch, "merged").read_bytes())

        return stored(f"{self.name}.bc", [linked.objects("full")], merge)


def _emitted(program: Program, level: str, *flags: str) -> Path:
    clang, source = llvm_tool("clang"), program.source_path()
    command = [str(clang), f"-O{level}", "-fPIC", "-w", *program.flags, *flags, *EMIT_UNOPTIMISED, str(source)]
    inputs = [version_of(clang), file_digest(source), *command[1:]]
    return stored(f"{program.name}-O{level}.bc", inputs, lambda output: run([*command, "-o", output]))


OTHER_KINDS = (
    _Instantiated("eigen", _EIGEN, "eigen.cc", "", ("-DNDEBUG", "-msse4.2")),
    _Generated("protobuf", NO_PACKAGE, "messages.cc", "", ("-DNDEBUG",), libraries=("-lprotobuf",)),
    _Merged("zstd-lto", ZSTD.package, ZSTD.source, "", arguments=ZSTD.arguments),
)
PROGRAMS = {program.name: program for program in (*HEADLINE, *OTHER_KINDS, SQLITE_DEBUG, JIFF)}
