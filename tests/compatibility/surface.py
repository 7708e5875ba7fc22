"""The Python API and the command line as lines of text, each a fact that a user's program may rely on."""

import argparse
import dataclasses
import enum
import inspect
from inspect import Parameter

import parpm
import parpm.plugin
import parpm.testing
from parpm.cli.main import COMMANDS, build_parser
from parpm.llvm.ir.attributes import Attributes

# parpm makes the instances of every other class.
CONSTRUCTED = {"Compiler", "DaemonClient", "Options", "ParpmError", "Capability", "Needed", "Pipeline"}
PROTOCOLS = {"__contains__", "__enter__", "__exit__", "__getitem__", "__setitem__", "__iter__", "__len__", "__str__"}
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def python_facts():
    modules = (parpm, parpm.plugin, parpm.testing)
    public = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}
    # Plugins use these classes without naming them.
    public["<attributes>"] = Attributes
    for name in parpm.plugin.__all__:
        compute = getattr(getattr(parpm.plugin, name), "compute", None)
        if compute and inspect.isclass(result := inspect.signature(compute).return_annotation):
            public[f"<{name} result>"] = result
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    for name, value in public.items():
        yield f"{name} exists"
        if inspect.isfunction(value) or name.rpartition(".")[2] in CONSTRUCTED:
            yield _call(name, value)
    yield from (f"parpm.ParpmError.{name} is readable" for name in vars(parpm.ParpmError("")))
    for name, cls in classes.items():
        bases = {**classes, "Exception": Exception}
        yield from (f"{name} derives from {other}" for other, base in bases.items() if base in cls.__mro__[1:])
        yield from _members(name, cls)


def _members(owner, cls):
    fields = {field for base in cls.__mro__ for field in inspect.get_annotations(base)}
    for member in sorted({*dir(cls), *fields}):
        home = next((base for base in cls.__mro__ if member in vars(base)), cls)
        if home.__module__ == "builtins" or (member.startswith("_") and member not in PROTOCOLS):
            continue
        name, value = f"{owner}.{member}", getattr(cls, member, Parameter.empty)
        if inspect.isfunction(value) or inspect.ismethod(value):
            yield _call(name, value)
        elif isinstance(value, enum.Enum):
            yield f"{name} = {value.value!r}"
        elif isinstance(value, str | bool | None) or value == ():
            yield f"{name} = {value!r}"
        else:
            yield f"{name} is readable"
            if getattr(value, "fset", None):
                yield f"{name} is settable"


def _call(name, function):
    parameters = [p.replace(annotation=Parameter.empty) for p in inspect.signature(function).parameters.values()]
    return f"{'await ' * inspect.iscoroutinefunction(function)}{name}{inspect.Signature(parameters)}"


def command_facts():
    return _with_subcommands("parpm", build_parser(list(COMMANDS)))


def _with_subcommands(command, parser):
    yield from _flags(command, parser)
    for action in parser._actions:
        for name, inner in action.choices.items() if action.nargs == argparse.PARSER else ():
            yield from _with_subcommands(f"{command} {name}", inner)


def _flags(command, parser):
    actions = [action for action in parser._actions if action.dest != "help"]
    options = {field.name for field in dataclasses.fields(parpm.Options)}
    yield f"{command} requires {sum(a.required and a.nargs != argparse.REMAINDER for a in actions)} argument"
    for action in actions:
        meaning = f"{type(action).__name__.strip('_').removesuffix('Action')} {action.nargs or ''}".strip()
        meaning += "" if action.default in (None, argparse.SUPPRESS) else f", default {action.default!r}"
        meaning += f", sets Options.{action.dest}" if action.dest in options else ""
        for flag in action.option_strings or ["ARGUMENT"]:
            yield f"{command} {flag}: {meaning}"
            yield from (f"{command} {flag} takes {choice}" for choice in action.choices or ())


def broken(promised, facts):
    """The promised facts that no longer hold."""
    facts = set(facts)
    calls = dict(filter(None, map(_parsed_call, facts)))

    def holds(fact):
        call = _parsed_call(fact)
        return fact in facts or (call and call[0] in calls and _takes_every_call(calls[call[0]], call[1]))

    return [fact for fact in promised if not holds(fact)]


def _parsed_call(fact):
    name, bracket, rest = fact.partition("(")
    if not bracket or "=" in name or ":" in name:
        return None
    return name, inspect.signature(eval(f"lambda {rest[:-1]}: None"))


def _takes_every_call(new, old):
    places, matched = [p for p in new.parameters.values() if p.kind in POSITIONAL], set()
    for index, before in enumerate(old.parameters.values()):
        if before.kind in POSITIONAL:
            now = places[index] if index < len(places) else None
        elif before.kind in VARIADIC:
            now = next((p for p in new.parameters.values() if p.kind == before.kind), None)
        else:
            now = new.parameters.get(before.name)
        by_name = before.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        if now is None or (by_name and (now.name != before.name or now.kind == Parameter.POSITIONAL_ONLY)):
            return False
        if before.default is not Parameter.empty and repr(now.default) != repr(before.default):
            return False
        if before.kind == Parameter.VAR_POSITIONAL and len(places) != index:
            return False
        matched.add(now.name)
    added = [p for p in new.parameters.values() if p.name not in matched and p.kind not in VARIADIC]
    return all(p.default is not Parameter.empty for p in added)
