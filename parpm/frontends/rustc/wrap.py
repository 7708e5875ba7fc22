"""One call of rustc: its front end and then parpm, or else plain rustc."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from parpm.frontends.back_end import BackEnd, is_shown, temporary_folder, toolchain_behind
from parpm.frontends.plain import Unsupported, log_decision
from parpm.frontends.rustc.archive import Archive
from parpm.frontends.rustc.held_link import HeldLink
from parpm.frontends.rustc.invocation import Invocation
from parpm.frontends.rustc.plain_rustc import run_plain_rustc
from parpm.frontends.rustc.translation import back_end_options, front_end_flags
from parpm.frontends.settings import load_settings
from parpm.llvm.producer import is_bitcode
from parpm.llvm.toolchains.installed import library_of
from parpm.llvm.tools import run_tool
from parpm.results import Input, Result
from parpm.support.diagnostics import show_diagnostics
from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file, write_output_file

_OWN_OBJECT = ".rcgu.o"
_ARTIFACT = b'{"$message_type":"artifact"'


def wrap(command: list[str]) -> int:
    """The exit status. Does not return if plain rustc takes over at once."""
    settings = load_settings()
    # Without rustc's own pipeline, the crate would not be finished.
    settings.passes = None
    try:
        invocation = Invocation(command[1:], settings.min_size)
        toolchain = toolchain_behind(_real_rustc(command[0]), None, settings)
        with temporary_folder() as folder, closing(BackEnd(command, settings, toolchain)) as back_end:
            finish = _finish_archive if invocation.archive else _finish_link
            status = finish(command, invocation, back_end, folder)
    except Unsupported as obstacle:
        run_plain_rustc(command, obstacle, settings)
    return 128 - status if status < 0 else status


def _real_rustc(rustc: str) -> str:
    """It may be rustup's proxy."""
    if library_of(rustc):
        return rustc
    try:
        sysroot = os.fsdecode(run_tool(Path(rustc), "--print", "sysroot")).rstrip("\n")
    except (OSError, ParpmError) as error:
        raise Unsupported("rustc does not say where it is") from error
    if not library_of(real := os.path.join(sysroot, "bin", "rustc")):
        raise Unsupported("rustc has no shared libLLVM of a version that parpm knows")
    return real


def _finish_link(command: list[str], invocation: Invocation, back_end: BackEnd, folder: Path) -> int:
    """If it fails, plain rustc has the last word, since only that can point at the source."""
    failure, front_end = None, [*command, *front_end_flags(invocation)]
    with closing(HeldLink(front_end, invocation.codegen.get("linker", "cc"), folder)) as held:
        back_end.warm_up()
        for number, arguments in enumerate(held.calls()):
            try:
                if any(word.startswith("@") for word in arguments):
                    raise Unsupported("the linker's arguments are in a file")
                paths = [word for word in arguments if word.endswith(_OWN_OBJECT) and number == 0]
                objects = _compiled([Input(path, read_input_file(path)) for path in paths], invocation, back_end)
                for path, code in zip(paths, objects, strict=True):
                    write_output_file(path, code)
                held.link(arguments)
            except Unsupported as obstacle:
                failure = obstacle
                held.skip()
        status = held.process.wait()
    if failure:
        raise failure
    return status


def _finish_archive(command: list[str], invocation: Invocation, back_end: BackEnd, folder: Path) -> int:
    with subprocess.Popen([*command, *front_end_flags(invocation)], close_fds=False) as rustc:
        back_end.warm_up()
    if rustc.returncode:
        return rustc.returncode
    path, own = Path(invocation.archive or ""), (os.fsencode(f"{invocation.stem}."), _OWN_OBJECT.encode())
    archive = Archive(read_input_file(path))
    # Until its bitcode has become code, or an interrupted build would take it for finished.
    path.unlink()
    members = archive.objects(*own)
    try:
        inputs = [Input(os.fsdecode(name), data) for name, data in members.items()]
        objects = dict(zip(members, _compiled(inputs, invocation, back_end), strict=True))
    except Unsupported as obstacle:
        log_decision(command, f"plain rustc ({obstacle})")
        # Other crates are being built against the first run's metadata, whose hash covers parpm's flags.
        if status := _run_quietly([command[0], *invocation.arguments_for(str(folder))]):
            return status
        objects = Archive(read_input_file(folder / path.name)).objects(*own)
    if not objects or objects.keys() != members.keys():
        raise ParpmError(f"cannot find the crate's object in {path}")
    write_output_file(path, archive.with_objects(objects))
    return 0


def _compiled(inputs: list[Input], invocation: Invocation, back_end: BackEnd) -> list[bytes]:
    """Beside the crate's, there may be a tiny one that defines the allocator."""
    if not all(is_bitcode(source.data) for source in inputs):
        raise Unsupported("rustc writes no bitcode for it, as with #![no_builtins]")
    results = []
    for source in inputs:
        options = back_end_options(invocation, len(source.data), exact=back_end.settings.exact)
        result = back_end.compile(
            source._replace(name=os.path.basename(source.name)), options, is_last=source is inputs[-1]
        )
        if not isinstance(result, Result):
            raise Unsupported(f"the back end said: {str(result).partition(chr(10))[0]}")
        results.append(result)
    show_diagnostics(said for result in results for said in result.diagnostics if is_shown(said))
    if results:
        back_end.report(max(results, key=lambda result: len(result.output)), "compiled")
    return [result.output for result in results]


def _run_quietly(command: list[str]) -> int:
    """cargo has been told of the crate's metadata, and must not be told twice."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, close_fds=False) as rustc:
        sys.stderr.buffer.writelines(line for line in rustc.stderr or () if not line.startswith(_ARTIFACT))
    return rustc.returncode
