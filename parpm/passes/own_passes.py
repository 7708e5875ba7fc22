"""The module passes that parpm adds to LLVM's: what clang does beside its pipeline, and those for rustc.

A module that rustc has merged is optimised already, except the final crate. rustc was told to make that one's
functions `noredzone`.
"""

from parpm.llvm.bodies import drop_imports
from parpm.llvm.module import Module
from parpm.llvm.symbols import Symbol, defined_functions, find, symbols
from parpm.passes.growth import limit_growth
from parpm.plan.standard import (
    DROP_DEBUG_INFO,
    DROP_IMPORTS,
    HOLD,
    LIMIT_GROWTH,
    MARK,
    NAME_MODULE,
    NAME_PROFILE,
    RELEASE,
    SIMPLIFIED,
    UNMARK,
)
from parpm.plan.syntax import parse
from parpm.support.errors import ParpmError

_UNOPTIMISED, _HELD = b"noredzone", b"parpm-held"


def run_own_passes(module: Module, text: str) -> None:
    plain = {MARK: _mark, HOLD: _hold, RELEASE: _release, UNMARK: _unmark, NAME_MODULE: Module.name_after_source}
    plain |= {DROP_DEBUG_INFO: Module.drop_debug_info, DROP_IMPORTS: drop_imports}
    for element in parse(text):
        if element.name == NAME_PROFILE:
            _name_profile(module, element.parameters)
        elif element.name == LIMIT_GROWTH:
            limit_growth(module, int(element.parameters))
        else:
            plain[element.name](module)


def is_optimised(function: Symbol) -> bool:
    return bool(function.setting(SIMPLIFIED))


def _mark(module: Module) -> None:
    for function in symbols(module, ["Function"]):
        if function.has_attribute(_UNOPTIMISED):
            function.remove_attribute(_UNOPTIMISED)
        elif not function.is_declaration:
            function.set_setting(SIMPLIFIED, b"true")


def _hold(module: Module) -> None:
    """Mark the other crates' functions so that passes neither change nor inline them, as if they were not there yet."""
    for function in filter(is_optimised, defined_functions(module)):
        added = [name for name in (b"optnone", b"noinline") if not function.has_attribute(name)]
        if added and not function.has_attribute(b"alwaysinline"):
            for name in added:
                function.add_attribute(name)
            function.set_setting(_HELD, b" ".join(added))


def _release(module: Module) -> None:
    for function in defined_functions(module):
        for name in function.setting(_HELD).split():
            function.remove_attribute(name)
        function.remove_setting(_HELD)


def _unmark(module: Module) -> None:
    for function in symbols(module, ["Function"]):
        function.remove_setting(SIMPLIFIED)


def _name_profile(module: Module, hexadecimal: str) -> None:
    """Set the file to which the program writes its profile counters, if it has any."""
    try:
        path = bytes.fromhex(hexadecimal)
    except ValueError:
        raise ParpmError(f"{NAME_PROFILE} takes a path in hexadecimal, not {hexadecimal!r}") from None
    if find(module, b"__llvm_prf_nm"):
        module.name_profile_file(path)
