"""Converts a Python pass to and from its text, `name<option=value;...>`."""

import dataclasses
import re
from collections.abc import Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from parpm.plan.declarations import Pass
from parpm.plan.suggestions import suggestion
from parpm.plan.syntax import Element
from parpm.support.errors import ParpmError

_SPECIAL = re.compile(r"[\\,;()<>\x00-\x20]")
_ESCAPED = re.compile(r"\\([0-7][0-9A-Fa-f])")
_BOOLEANS = {"true": True, "false": False}
REQUIRED: Any = dataclasses.MISSING


class Option(NamedTuple):
    field: str
    type: Any
    """bool, int, float, str, or a table from the allowed texts to their values."""
    default: Any

    @property
    def expected(self) -> str:
        return "|".join(self.type) if isinstance(self.type, dict) else str(self.type.__name__)


def options_of(pass_class: type[Pass]) -> dict[str, Option]:
    fields: Sequence[dataclasses.Field[Any]] = ()
    if dataclasses.is_dataclass(pass_class):
        fields = dataclasses.fields(pass_class)
    try:
        hints = get_type_hints(_annotated({field.name: field.type for field in fields}, pass_class.__module__))
    except NameError as error:
        raise ParpmError(f"cannot read the option types of pass {pass_class.name}: {error}") from error
    return {
        field.name.replace("_", "-"): Option(
            field.name,
            _option_type(pass_class, field.name, hints[field.name]),
            field.default if field.default_factory is dataclasses.MISSING else field.default_factory(),
        )
        for field in fields
        if field.init
    }


def to_element(instance: Pass) -> Element:
    """The text of a pass. Options that have their default are left out."""
    settings = []
    for key, option in options_of(type(instance)).items():
        value = getattr(instance, option.field)
        if value != option.default:
            text = value_text(value)
            if _value(instance.name, key, option, text) != value:
                raise ParpmError(f"option {key} of pass {instance.name} takes {option.expected}, not {value!r}")
            settings.append(f"{key}={text}")
    return Element(f"{instance.name}<{';'.join(settings)}>" if settings else instance.name)


def from_element(pass_class: type[Pass], element: Element) -> Pass:
    options, name = options_of(pass_class), pass_class.name
    if element.children is not None or element.head not in (name, f"{name}<{element.parameters}>"):
        raise ParpmError(f"cannot read {str(element)!r}: write {name} or {name}<option=value;...>")
    values = {}
    for setting in filter(None, element.parameters.split(";")):
        key, equals, text = setting.partition("=")
        key = key.strip().replace("_", "-")
        if not equals:
            key, text = (key, "true") if key in options else (key.removeprefix("no-"), "false")
        if key not in options:
            known = f" Its options: {', '.join(options)}." if options else " It has none."
            raise ParpmError(f"pass {name} has no option {key!r}.{suggestion(key, options) or known}")
        if not equals and options[key].type is not bool:
            raise ParpmError(f"option {key} of pass {name} needs a value: write {key}=<{options[key].expected}>")
        values[options[key].field] = _value(name, key, options[key], text)
    for key, option in options.items():
        if option.default is REQUIRED and option.field not in values:
            raise ParpmError(f"pass {name} needs the option {key}: write {name}<{key}=...>")
    try:
        return pass_class(**values)
    except Exception as error:
        raise ParpmError(f"pass {name} refuses {element.head!r}: {error}") from error


def value_text(value: object) -> str:
    value = value.value if isinstance(value, Enum) else value
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return _SPECIAL.sub(lambda found: f"\\{ord(found[0]):02X}", text)


def _value(name: str, key: str, option: Option, text: str) -> Any:
    plain = _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
    try:
        if isinstance(option.type, dict):
            return option.type[text]
        if option.type is bool:
            return _BOOLEANS[plain]
        return int(plain, 0) if option.type is int else option.type(plain)
    except (KeyError, ValueError):
        raise ParpmError(f"option {key} of pass {name} takes {option.expected}, not {text!r}") from None


def _option_type(pass_class: type[Pass], field: str, hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType) and len(get_args(hint)) == 2 and NoneType in get_args(hint):
        hint = next(member for member in get_args(hint) if member is not NoneType)
    if hint in (bool, int, float, str):
        return hint
    if get_origin(hint) is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
        return {value_text(choice): choice for choice in get_args(hint) or hint}
    raise ParpmError(
        f"option {field} of pass {pass_class.name} must be a bool, int, float, str, Literal or Enum, not {hint}"
    )


def _annotated(annotations: dict[str, Any], module: str) -> type:
    """A class with only the fields' annotations: those of `Pass` name classes that are not imported."""
    return type("Options", (), {"__annotations__": annotations, "__module__": module})
