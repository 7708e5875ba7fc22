"""What can be read from the instructions of a printed function."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from parpm.shards.text.grammar import NAME, Header, exact_names, list_items, parse_header
from parpm.shards.text.listing import Listing
from parpm.support.ir_strings import unescape

CALL_WEIGHT = 8

_ASSEMBLY = rb' asm (?:(?:sideeffect|alignstack|inteldialect|unwind) )*("[^"\n]*+"), "'
_TEMPLATE = re.compile(_ASSEMBLY)
_ASSEMBLY_CALL = re.compile(_ASSEMBLY + rb'([^"\n]*+)"(.*)')
_IMMEDIATE = re.compile(rb"(?:^|,)[inesI-PSZ]+(?:,|$)")
# From LLVM 23, the lines of assembly are indented below one heading.
_MODULE_ASSEMBLY = re.compile(rb'^(?:module asm |    )("[^"]*+")$', re.MULTILINE)
# A look-ahead consumes nothing, so an `@` inside a string can add a call but never hide one.
_CALL = re.compile(rb"@(?=(%s)(\(.*))" % NAME)
_DEFINITION = re.compile(rb"\n  (%%(?:%s)) = (\w++)(.*)" % NAME)
_LOCAL_NAME = re.compile(rb"%%(?:%s)" % NAME)
_RETURN = re.compile(rb"\n  ret (\S++) ([^\s,]++)")
_PLAIN_LOAD = re.compile(rb'\n  %%\S++ = load (?!volatile |atomic )(?:[^\n@"]++|"[^"\n]*+")*@(%s)' % NAME)
_IS_MORE_THAN_A_WORD = re.compile(rb'"|byval\(|inalloca\(|preallocated\(|addrspace\(|no_cfi |_equivalent ').search
_THREAD_ADDRESS = re.compile(rb"\n  (%%[-\w.$]++) = [^@\n]*@llvm\.threadlocal\.address\.p0\([^@\n]*@(%s)\)" % NAME)
_LOAD_THROUGH = re.compile(rb"\n  %\S++ = load (?!volatile |atomic )\w++, ptr (%[-\w.$]++),")
_WIDTHS = {b"i%d" % width: width for width in range(1, 65)}
_TRUTH_VALUES = {b"false": 0, b"true": -1}
_CALL_WITH_ATTRIBUTES = re.compile(rb"@(%s)\(.*\) (#\d+)" % NAME)
_RANGE = re.compile(rb'("[^"]*+")|range\(i\d++ -?\d++, -?\d++\) ')
_FREE = (b"= getelementptr ", b"  br label", b"= phi ")
_FREE_INTRINSICS = (b"llvm.lifetime.", b"llvm.assume", b"llvm.experimental.noalias")


Operand = tuple[bytes, bytes]
"""Its first word, which for a number is the type, and its last if that is all of its value: `%3`, `7`, `@name`."""


class InlineAssembly(NamedTuple):
    template: bytes
    symbols: list[bytes]
    """The symbols among its operands."""
    needs_constant: bool
    """It has an operand that must be an immediate, and one that is no constant yet."""


class Computation(NamedTuple):
    opcode: bytes
    text: bytes

    @property
    def operands(self) -> list[bytes]:
        """The local names in the instruction, which include any named types and labels."""
        return _LOCAL_NAME.findall(self.text)

    @property
    def symbols(self) -> list[bytes]:
        return exact_names(self.text)


def instruction_count(function: bytes) -> int:
    # Debug records and the continuation lines of a switch or an invoke are indented further.
    return function.count(b"\n  ") - function.count(b"\n   ")


def rough_weight(function: bytes) -> int:
    """A quick estimate of the function's weight, which is never more than its `inlining_weight`."""
    free = sum(map(function.count, _FREE)) + sum(function.count(b"@" + name) for name in _FREE_INTRINSICS)
    return instruction_count(function) - 1 - free


def inlining_weight(function: bytes, size: int, mentions: Mapping[bytes, int]) -> int:
    """Roughly what LLVM's inliner charges for a function, given its size and what its body mentions."""
    weight = size - 1 - sum(map(function.count, _FREE))
    for name, count in mentions.items():
        if name.startswith(b"llvm."):
            weight -= count if name.startswith(_FREE_INTRINSICS) else 0
        elif name.endswith(b"("):
            weight += count * (CALL_WEIGHT - 1)
    return weight


def has_inline_assembly(text: bytes) -> bool:
    return b" asm " in text and bool(_TEMPLATE.search(text))


def inline_assembly(text: bytes) -> list[InlineAssembly]:
    return [
        InlineAssembly(unescape(template), exact_names(operands), b" %" in operands and bool(_IMMEDIATE.search(wants)))
        for template, wants, operands in _ASSEMBLY_CALL.findall(text)
    ]


def templates_in(functions: Iterable[bytes]) -> list[bytes]:
    """Each different piece of inline assembly, in order."""
    return list(map(unescape, dict.fromkeys(template for text in functions for template in _TEMPLATE.findall(text))))


def module_assembly(listing: Listing) -> bytes:
    return b"\n".join(map(unescape, _MODULE_ASSEMBLY.findall(b"\n".join(listing.assembly))))


def all_assembly(module: bytes) -> list[bytes]:
    """Every piece in a module's text."""
    declared = _MODULE_ASSEMBLY.findall(module) if b"module asm" in module else []
    return [unescape(piece) for piece in {*declared, *_TEMPLATE.findall(module)}]


def callees_with(text: bytes, groups: Container[bytes]) -> list[bytes]:
    """The callees of the calls that have one of these attribute groups."""
    return [callee for callee, group in _CALL_WITH_ATTRIBUTES.findall(text) if group in groups]


def call_arguments(function: bytes, is_wanted: Callable[[bytes], bool]) -> Iterator[tuple[bytes, list[Operand]]]:
    """The callee and the arguments of each call to a wanted one."""
    for callee, rest in _CALL.findall(function, function.index(b"\n")):
        if is_wanted(callee):
            yield callee, _operands(rest)


def arguments_that_are(function: bytes, value: bytes) -> list[tuple[bytes, int]]:
    """The callee and the position of each."""
    calls = call_arguments(function, lambda _: True)
    return [(callee, at) for callee, arguments in calls for at, (_, each) in enumerate(arguments) if each == value]


def use_count(function: bytes, value: bytes) -> int:
    return _LOCAL_NAME.findall(function, function.index(b"\n")).count(value)


def computations(function: bytes) -> dict[bytes, Computation]:
    """The function's computations, by the value that each gives."""
    return {value: Computation(opcode, rest) for value, opcode, rest in _DEFINITION.findall(function)}


def parameters_of(function: Header) -> list[Operand]:
    return _operands(function("parameters"))


def as_number(type_: bytes, value: bytes) -> int | None:
    """A constant of up to 64 bits, signed as LLVM prints it."""
    if value.startswith(b"%") or type_ not in _WIDTHS:
        return None
    return int(value) if value.lstrip(b"-").isdigit() else _TRUTH_VALUES.get(value)


def constant_results(function: bytes) -> tuple[bytes, int, int] | None:
    """The type, the least and the greatest, if it returns only numbers."""
    last = _RETURN.match(function, max(function.rfind(b"\n  ret "), 0))
    if not last or as_number(last[1], last[2]) is None:
        return None
    numbers = [as_number(*returned) for returned in _RETURN.findall(function)]
    known = [number for number in numbers if number is not None]
    return (last[1], min(known), max(known)) if len(known) == len(numbers) else None


def loaded_symbols(function: bytes) -> list[bytes]:
    """The symbol at each plain load from a constant address, and at each thread's address that is only loaded from."""
    loaded = _PLAIN_LOAD.findall(function)
    if b"@llvm.threadlocal." in function:
        uses, loads = Counter(_LOCAL_NAME.findall(function)), Counter(_LOAD_THROUGH.findall(function))
        loaded += (name for value, name in _THREAD_ADDRESS.findall(function) if uses[value] == loads[value] + 1)
    return loaded


def with_result_range(first_line: bytes, type_: bytes, least: int, greatest: int) -> bytes:
    header = parse_header(first_line)
    if not header or b"range(" in header("result") or not (b" " + header("result")).endswith(b" %s " % type_):
        return first_line
    at = header.fields.end("result") - len(type_) - 1
    return first_line[:at] + _range(type_, least, greatest) + first_line[at:]


def with_parameter_ranges(first_line: bytes, ranges: Mapping[int, tuple[bytes, int, int]], count: int) -> bytes:
    """`count` is the number of arguments at its calls."""
    header = parse_header(first_line)
    parameters = list_items(header("parameters")) if header else []
    if not header or header.is_variadic or len(parameters) != count:
        return first_line
    for position, (type_, least, greatest) in ranges.items():
        if (text := parameters[position]).startswith(type_ + b" ") and b"range(" not in text:
            parameters[position] = b"%s %s%s" % (type_, _range(type_, least, greatest), text[len(type_) + 1 :])
    start, end = header.fields.span("parameters")
    return b"%s(%s)%s" % (first_line[:start], b", ".join(parameters), first_line[end:])


def without_ranges(parameters: bytes) -> bytes:
    return _RANGE.sub(lambda found: found[1] or b"", parameters) if b"range(" in parameters else parameters


def passes_pointers(declaration: bytes) -> tuple[bool, bool]:
    """Whether a function returns one, and whether it takes one."""
    result, _, rest = declaration.partition(b" @")
    return result.endswith(b" ptr"), b"(ptr" in rest or b", ptr" in rest


def is_constant(argument: bytes) -> bool:
    return bool(argument) and not argument.startswith(b"%")


def is_address(argument: bytes) -> bool:
    """Whether it is a symbol or the null pointer."""
    return argument == b"null" or argument.startswith(b"@")


def symbol_in(address: bytes) -> bytes | None:
    return address[1:] if address.startswith(b"@") else None


def is_local_value(operand: bytes) -> bool:
    return operand.startswith(b"%")


def counts_profile(function: bytes) -> bool:
    return b"call void @llvm.instrprof." in function


def other_attachments(known: Iterable[bytes]) -> re.Pattern[bytes]:
    """A pattern that finds every kind of metadata on an instruction but these, in which `*` is any ending."""
    names = b"|".join(map(re.escape, known)).replace(rb"\*", rb"\S*")
    return re.compile(rb", !(?!(?:%s) )([-\w.$\\]++) !" % names)


def _range(type_: bytes, least: int, greatest: int) -> bytes:
    """A `range` attribute and a space, or nothing if the range holds every value."""
    low, high = (bound % (1 << _WIDTHS[type_]) for bound in (least, greatest + 1))
    return b"" if low == high else b"range(%s %d, %d) " % (type_, low, high)


def _operands(parenthesised: bytes) -> list[Operand]:
    return [
        (item.partition(b" ")[0], item.rpartition(b" ")[2] if not _IS_MORE_THAN_A_WORD(item) else b"")
        for item in list_items(parenthesised)
    ]
