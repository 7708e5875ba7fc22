"""Makes the plan for a module from the standard pipeline of the LLVM in use."""

import os
from functools import lru_cache
from typing import NamedTuple

from parpm.llvm.tools import run_tool
from parpm.options import Options
from parpm.pipeline.plan import Step, cut
from parpm.pipeline.syntax import Element, parse

# Pipeline text says only `inline`, so what the level changes in the inliner is set by flags.
_INLINER_FLAGS = {
    "3": ["-inlinedefault-threshold=250", "-locally-hot-callsite-threshold=525"],
    "s": ["-inlinedefault-threshold=50"],
    "z": ["-inlinedefault-threshold=5"],
}


class Plan(NamedTuple):
    steps: list[Step]
    llvm_flags: list[str]


def make_plan(options: Options, triple: str, has_debug_info: bool) -> Plan:
    pipeline = list(_standard_pipeline(options.level, triple))
    if has_debug_info and options.level != "0":
        # clang tracks assignments whenever it optimises with debug information.
        pipeline.insert(0, Element("function", (Element("declare-to-assign"),)))
    steps = cut(pipeline, generates_code=options.emit == "obj", exact=options.exact)
    return Plan(steps, _INLINER_FLAGS.get(options.level, []))


@lru_cache(maxsize=32)
def _standard_pipeline(level: str, triple: str) -> tuple[Element, ...]:
    flags = (f"-mtriple={triple}", f"-passes=default<O{level}>", "-disable-output", "-disable-verify")
    return tuple(parse(run_tool("opt", *flags, "-print-pipeline-passes", os.devnull).decode()))
