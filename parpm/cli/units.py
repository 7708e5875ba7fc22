"""Works out which inputs of a `parpm compile` go to which output."""

import argparse
import os
from contextlib import suppress

from parpm.support.errors import ParpmError
from parpm.support.files import STANDARD_STREAM, check_writable, read_input_file
from parpm.support.inputs import Input

_SUFFIXES = {"obj": ".o", "bc": ".opt.bc", "ll": ".opt.ll"}


class Unit:
    """The inputs that make one output."""

    def __init__(self, paths: list[str], output: str) -> None:
        self.paths, self.output = paths, output
        self._inputs: list[Input] = []

    def inputs(self) -> list[Input]:
        """Kept until `release`, since a pipe cannot be read again when the daemon turns it down."""
        self._inputs = self._inputs or [
            Input("standard input" if path == STANDARD_STREAM else path, read_input_file(path)) for path in self.paths
        ]
        return self._inputs

    def release(self) -> None:
        self._inputs = []

    def size(self) -> int:
        with suppress(OSError):
            return sum(map(os.path.getsize, self.paths))
        return 0


def units_from(arguments: argparse.Namespace, emit: str) -> list[Unit]:
    paths = arguments.inputs
    if arguments.out_dir is not None:
        if arguments.output or arguments.link:
            raise ParpmError("--out-dir gives each input its own output, so it cannot go with -o or --link")
        if len(paths) > 1 and (arguments.stats_json or arguments.trace):
            raise ParpmError("--stats-json and --trace describe one compile, so they cannot go with a batch")
        units = _in_folder(paths, arguments.out_dir, emit)
    elif len(paths) > 1 and not (arguments.link and arguments.output):
        raise ParpmError("several inputs need --out-dir DIR for an output each, or --link and -o OUT for one")
    else:
        units = [Unit(paths, arguments.output or output_name(paths[0], emit))]
        check_writable(units[0].output)
    for report in filter(None, (arguments.stats_json, arguments.trace)):
        check_writable(report)
    return units


def _in_folder(paths: list[str], folder: str, emit: str) -> list[Unit]:
    units = [Unit([path], os.path.join(folder, output_name(path, emit))) for path in paths]
    inputs = {os.path.realpath(path): path for path in paths}
    writers: dict[str, Unit] = {}
    for unit in units:
        place = os.path.realpath(unit.output)
        if (first := writers.setdefault(place, unit)) is not unit:
            raise ParpmError(f"{first.paths[0]} and {unit.paths[0]} would both be compiled to {unit.output}")
        if place in inputs:
            raise ParpmError(f"the output for {unit.paths[0]} would replace the input {inputs[place]}")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise ParpmError(f"cannot make the folder {folder}: {error.strerror}") from error
    for unit in units:
        check_writable(unit.output)
    return units


def output_name(path: str, emit: str) -> str:
    return ("a" if path == STANDARD_STREAM else os.path.splitext(os.path.basename(path))[0]) + _SUFFIXES[emit]
