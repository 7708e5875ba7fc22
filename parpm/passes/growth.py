"""Applies the growth limit to a whole module, for a plan that has no passes on summaries."""

from parpm.llvm.module import Module
from parpm.llvm.references import users_of
from parpm.llvm.symbols import defined_functions
from parpm.plan.growth import kept_out_of_line

_SETTLED = (b"noinline", b"alwaysinline")


def limit_growth(module: Module, limit: int) -> None:
    statics = (
        each for each in defined_functions(module) if each.is_local and not any(map(each.has_attribute, _SETTLED))
    )
    only_caller = {callee: users[0] for callee in statics if callee.has_one_use and (users := users_of(callee))}
    only_caller = {callee: user for callee, user in only_caller.items() if user.is_function}
    for function in kept_out_of_line(only_caller, {each: each.instruction_count for each in only_caller}, limit):
        function.add_attribute(b"noinline")
