"""The forms in which LLVM prints names, functions and variables.

LLVM escapes quotes and line breaks inside strings, so a string is always `"[^"]*"` and a variable one line.
A name here is the text after the `@`, quotes and escapes included.

No pattern in this package repeats a group possessively: Python before 3.11.5 matches those wrongly. A plain repeat
takes memory for each turn, so none runs over a variable's value, which may have millions of parts.
"""

import re
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from parpm.support.ir_strings import unescape

NAME = rb'"[^"]*+"|[-0-9A-Z_a-z.$]++'
LOCAL = (b"internal", b"private")
KEEP_LIST = b"llvm.compiler.used"
USED_LISTS = (b"llvm.used", KEEP_LIST)

# A look-ahead consumes nothing, so an `@` inside a string can add a name but never hide one.
_MENTION = re.compile(rb'@(?=((?:"[^"\n]*+"|[-0-9A-Z_a-z.$]++)\(?))')
_QUALIFIERS = (
    rb"(?:(?P<linkage>private|internal|available_externally|linkonce_odr|linkonce|weak_odr|weak|common|appending"
    rb"|extern_weak|external) )?(?P<dso_local>dso_local )?(?P<visibility>hidden |protected )?(?:dll(?:im|ex)port )?"
)
_PARENTHESES = rb'\((?:[^()"]++|"[^"]*+")*\)'
for _ in range(5):
    _PARENTHESES = rb'\((?:[^()"]++|"[^"]*+"|%s)*\)' % _PARENTHESES
_FUNCTION = re.compile(
    rb'define %s(?P<result>(?:[^"@]++|"[^"]*+")*)@(?:%s)(?P<parameters>%s)'
    rb"(?P<unnamed> (?:local_)?unnamed_addr)?(?P<space> addrspace\(\d+\))?(?: (?P<attributes>#\d+))?(?P<tail>.*) \{"
    % (_QUALIFIERS, NAME, _PARENTHESES)
)
_VARIABLE = re.compile(
    rb"@(?:%s) = %s(?P<thread>thread_local(?:\(\w+\))? )?(?P<unnamed>(?:local_)?unnamed_addr )?"
    rb"(?P<space>addrspace\(\d+\) )?(?P<uninitialised>externally_initialized )?(?P<kind>global|constant|alias|ifunc) "
    rb"(?P<value>.*)" % (NAME, _QUALIFIERS)
)
_STRING_OR_TAIL = re.compile(rb'"[^"]*+"|, (?:section|partition|code_model|comdat|align|no_sanitize|sanitize_|!)|#')
_PROPERTY = re.compile(
    rb" (section|partition|code_model|align|comdat|gc|prefix|prologue|(?:no_)?sanitize_\w+|![-\w.$\\]+|#)"
    rb'(?: ?("[^"]*"|!?\d+\b)|\(\$(%s)\)|\b)|"[^"]*"' % NAME
)
_COMDAT = re.compile(rb'("[^"]*")| comdat(?:\(\$(?:%s)\)|\b)' % NAME)
_FUNCTION_TYPE = re.compile(rb'(.* )(\((?:[^()"]++|"[^"]*+"|\(\d+\))*\))')
_ATTRIBUTE = re.compile(rb'(?:"([^"]*)"(?:="([^"]*)")?|(\w+)(?:=\w+|%s)?)' % _PARENTHESES)
_BLOCK_ADDRESS = re.compile(rb"blockaddress\(@(%s)," % NAME)
_STRING_OR_DIFFERENCE = re.compile(rb'"[^"]*+"|\bsub (?:n[us]w )*\(')
_STRING_OR_GROUP = re.compile(rb'"[^"]*+"|(#\d++)')
_STRING_OR_PARENTHESIS = re.compile(rb'"[^"]*+"|[()]')
_CONSTRUCTOR_KEY = re.compile(rb", ptr @(%s) \}" % NAME)
_ALIASEE = re.compile(rb", ptr @(%s)" % NAME)
_ANY_NAME = re.compile(rb"[@%%](?:%s)" % NAME)
_LARGE_TABLE = 500
_TYPE_PIECE = re.compile(rb'"[^"]*"|[\[{<(]|[\]}>)]|,| (?!addrspace\()|$')
_FLAT_LIST = re.compile(rb'\(([^][{}<>()"]*+)\)')
_LIST_PIECE = re.compile(rb'"[^"]*+"|[\[{<(]|[\]}>)]|,')
_SIGNATURE = re.compile(rb'(?:[^"@]++|"[^"]*+")*@(?:%s)(%s)(?:[^"#]*+(#\d++))?' % (NAME, _PARENTHESES))
_SOURCE_NAME = re.compile(rb'\.(?:[chCH](?:c|h|pp|xx|\+\+)?|in[cl]|[ti](?:cc|pp))\\00"')
_LOCATION = re.compile(rb'<\{ ptr @(%s), \[16 x i8\] c("[^"]*+") \}>$' % NAME)
_LONGEST_LOCATION = 256
_RUST_FILE = re.compile(rb'\.rs(?:\\00)?"')
_FOREIGN_RUST_FILE = re.compile(rb'["/](?:library|rustc|rust/deps|registry|checkouts)/')
_DEBUG_RECORD = re.compile(rb"\n    #dbg_.*")
_RECORD_WITH_SYMBOL = re.compile(rb"\n    #dbg_[^@\n]*+@.*")
# A quote follows whatever is in a string.
_DEBUG_ATTACHMENT = re.compile(rb',? !(?:dbg|DIAssignID|heapallocsite) ![0-9]++(?=[^"\n]*+$)', re.MULTILINE)
_FROM_LABEL = re.compile(rb"(?:blockaddress|inttoptr ).*", re.DOTALL)
_PLAIN = re.compile(rb"[-A-Za-z._][-\w.]*")


class Header(NamedTuple):
    """A function's first line, or a variable's, alias's or ifunc's only one."""

    kind: str
    fields: re.Match[bytes]
    tail: bytes
    """What follows a function's attributes or a variable's value."""

    def __call__(self, field: str) -> bytes:
        return self.fields[field] or b""

    @property
    def linkage(self) -> bytes:
        return self("linkage")

    @property
    def is_local(self) -> bool:
        return self.linkage in LOCAL

    @property
    def is_variadic(self) -> bool:
        return self.kind == "function" and self("parameters").endswith(b"...)")

    def properties(self) -> Mapping[bytes, bytes]:
        """The section, alignment, comdat, metadata attachments and the like."""
        return _properties(self.tail)

    @property
    def attributes(self) -> bytes:
        """The attribute group, as `#N`, or nothing."""
        if self.kind == "function":
            return self("attributes")
        return b"#" + number if (number := self.properties().get(b"#")) else b""


class Attribute(NamedTuple):
    name: bytes
    value: bytes
    """The value of a string attribute. Other attributes have none here."""
    text: bytes
    """The attribute as it is written outside a group."""


@lru_cache(maxsize=64)
def _properties(tail: bytes) -> Mapping[bytes, bytes]:
    return {key: value or group for key, value, group in _PROPERTY.findall(tail) if key}


def parse_header(text: bytes) -> Header | None:
    """Parse the start of a symbol's definition. A declaration gives None."""
    if text.startswith(b"declare"):
        return None
    is_function = text.startswith(b"define")
    end = len(text) if is_function else _end_of_value(text)
    fields = (_FUNCTION if is_function else _VARIABLE).match(text, 0, end)
    if fields is None:
        raise ValueError(f"unexpected IR: {text[:200]!r}")
    if fields["linkage"] in (b"external", b"extern_weak"):
        return None
    if is_function:
        return Header("function", fields, fields["tail"])
    return Header(fields["kind"].decode(), fields, text[end:])


def _end_of_value(variable: bytes) -> int:
    for found in _STRING_OR_TAIL.finditer(variable):
        if not found[0].startswith(b'"'):
            return found.start() - (found[0] == b"#")
    return len(variable)


@lru_cache(maxsize=256)
def parse_attributes(group: bytes) -> tuple[Attribute, ...]:
    return tuple(
        Attribute(found[3], b"", re.sub(rb"^(\w+)=(\w+)$", rb"\1(\2)", found[0]))
        if found[3]
        else Attribute(found[1], found[2] or b"", found[0])
        for found in _ATTRIBUTE.finditer(group)
    )


def attribute_groups_in(text: bytes) -> set[bytes]:
    return set(_STRING_OR_GROUP.findall(text)) - {b""}


def with_unnamed_address(first_line: bytes) -> bytes:
    """Mark a function `unnamed_addr`, or `local_unnamed_addr` if other modules may compare its address."""
    if (header := parse_header(first_line)) is None or header("unnamed") == b" unnamed_addr":
        return first_line
    end = header.fields.end("parameters")
    marker = b" unnamed_addr" if header.is_local else b" local_unnamed_addr"
    return first_line[:end] + marker + first_line[end + len(header("unnamed")) :]


def with_attribute(first_line: bytes, attribute: bytes) -> bytes:
    """Add an attribute to a function's definition. LLVM's parser takes one after the group."""
    header = parse_header(first_line)
    assert header is not None
    at = header.fields.start("tail")
    return b"%s %s%s" % (first_line[:at], attribute, first_line[at:])


def aliasee(alias: Header) -> bytes:
    """The symbol that it stands for. Nothing if it stands for an expression."""
    found = _ALIASEE.fullmatch(alias("value"), len(leading_type(alias("value"), up_to_comma=True)))
    return found[1] if found else b""


def as_constant(variable: Header) -> bytes:
    (start, end), line = variable.fields.span("kind"), variable.fields.string
    return line[:start] + b"constant" + line[end:]


def without_comdat(tail: bytes) -> bytes:
    return _COMDAT.sub(lambda found: found[1] or b"", tail)


def split_function_type(type_: bytes) -> tuple[bytes, bytes] | None:
    """The result with a space after it, and the parameters in their parentheses."""
    found = _FUNCTION_TYPE.fullmatch(type_)
    return (found[1], found[2]) if found else None


def addressed_blocks(text: bytes) -> list[bytes]:
    """The functions whose labels' addresses the text takes."""
    return list(dict.fromkeys(_BLOCK_ADDRESS.findall(text))) if has_label_address(text) else []


def differences(constant: bytes) -> list[bytes]:
    """The operands of each outermost subtraction."""
    found, end = [], 0
    for start in _STRING_OR_DIFFERENCE.finditer(constant) if b"sub " in constant else ():
        if start.start() < end or start[0].startswith(b'"'):
            continue
        depth = 1
        for piece in _STRING_OR_PARENTHESIS.finditer(constant, start.end()):
            depth, end = depth + (piece[0] == b"(") - (piece[0] == b")"), piece.end()
            if not depth:
                break
        found.append(constant[start.end() : end])
    return found


def constructor_keys(constructors: bytes) -> list[bytes]:
    return _CONSTRUCTOR_KEY.findall(constructors)


def in_parsing_order(symbols: Iterable[bytes]) -> list[bytes]:
    """The symbols with large tables last: LLVM's parser rebuilds a table for each name that it has not met yet."""

    def is_large(text: bytes) -> bool:
        return len(text) > _LARGE_TABLE and text.startswith(b"@") and text.count(b"@") > _LARGE_TABLE

    def is_placed(text: bytes) -> bool:
        header = parse_header(text) if text.startswith(b"@") else None
        return bool(header and (header.attributes or b"section" in header.properties()))

    texts = list(symbols)
    if not (large := list(filter(is_large, texts))):
        return texts
    # The variables of named sections keep their order, so they move with any table among them.
    moves_sections = any(is_placed(table) for table in large if not table.startswith(b"@llvm."))
    return sorted(texts, key=lambda text: is_large(text) or (moves_sections and is_placed(text)))


def exact_names(text: bytes) -> list[bytes]:
    """Slower than `referenced_names`, but never fooled by a string."""
    return [name for name in re.findall(rb'@(%s)|"[^"]*"' % NAME, text) if name]


def referenced_names(text: bytes) -> list[bytes]:
    """Every name in the text, and perhaps more."""
    return list(dict.fromkeys(name.removesuffix(b"(") for name in dict.fromkeys(_MENTION.findall(text))))


def with_no_source_name(settings: Iterable[bytes]) -> list[bytes]:
    return [b'source_filename = ""' if line.startswith(b"source_filename") else line for line in settings]


def without_debug_records(function: bytes) -> bytes:
    return _DEBUG_RECORD.sub(b"", function)


def without_debug_info(symbol: bytes) -> bytes:
    return _DEBUG_ATTACHMENT.sub(b"", without_debug_records(symbol)) if b" !dbg " in symbol else symbol


def named_by_debug_records(function: bytes) -> list[bytes]:
    return [name for record in _RECORD_WITH_SYMBOL.findall(function) for name in exact_names(record)]


def with_unknown_addresses(function: bytes, names: Container[bytes]) -> bytes:
    """The function with `poison` in place of these symbols in its debug records."""

    def forget(found: re.Match[bytes]) -> bytes:
        return b"poison" if found[0][1:] in names and found[0].startswith(b"@") else found[0]

    return _RECORD_WITH_SYMBOL.sub(lambda record: _ANY_NAME.sub(forget, record[0]), function)


def without_names(text: bytes) -> bytes:
    return _ANY_NAME.sub(b"", text)


def up_to_label_address(value: bytes) -> bytes:
    return _FROM_LABEL.sub(b"", value)


def has_label_address(text: bytes) -> bool:
    return b"blockaddress(" in text


def names_symbol_like(text: bytes, prefix: bytes) -> bool:
    """Whether the text names a symbol that starts with the prefix. A string that holds such a name counts too."""
    return b"@" + prefix in text


def definitions(named: Iterable[tuple[bytes, bytes]]) -> list[bytes]:
    """The lines of types or comdats, given their names and values."""
    return [b"%s = %s" % entry for entry in named]


def quoted(string: bytes) -> bytes:
    """Put quotes around a string whose characters are escaped already."""
    return b'"%s"' % string


def without_use_orders(module: bytes) -> bytes:
    return re.sub(rb"\n\n?(?:; uselistorder directives| *uselistorder(?:_bb)? .*)", b"", module)


def leading_type(text: bytes, *, up_to_comma: bool = False) -> bytes:
    """The type with which `text` starts."""
    depth = 0
    for piece in _TYPE_PIECE.finditer(text):
        if piece[0] in (b"[", b"{", b"<", b"("):
            depth += 1
        elif piece[0] in (b"]", b"}", b">", b")"):
            depth -= 1
        elif depth == 0 and piece[0] in (b",", b"" if up_to_comma else b" "):
            return text[: piece.start()]
    return text


def escape(name: bytes) -> bytes:
    """A symbol's name as LLVM prints it."""
    if _PLAIN.fullmatch(name):
        return name
    quoted = re.sub(rb'[^ -~]|["\\]', lambda byte: rb"\\" if byte[0] == b"\\" else b"\\%02X" % byte[0][0], name)
    return b'"%s"' % quoted


def list_items(parenthesised: bytes) -> list[bytes]:
    """The items of the bracketed list with which the text starts."""
    if flat := _FLAT_LIST.match(parenthesised):
        return flat[1].split(b", ") if flat[1] else []
    items, start, depth = [], 1, 0
    for piece in _LIST_PIECE.finditer(parenthesised):
        depth += (piece[0] in b"[{<(") - (piece[0] in b"]}>)")
        if depth == 0 or (depth == 1 and piece[0] == b","):
            items.append(parenthesised[start : piece.start()])
            start = piece.end() + 1
        if depth == 0:
            break
    return items


def declared_parameters(first_line: bytes) -> tuple[list[bytes], bytes]:
    """A function's or a declaration's parameters before any `...`, and its attribute group."""
    found = _SIGNATURE.match(first_line)
    assert found
    return [each for each in list_items(found[1]) if each != b"..."], found[2] or b""


def is_source_name(variable: bytes) -> bool:
    """Whether it holds the name of a source file or a header, as `__FILE__` does."""
    return bool(_SOURCE_NAME.search(variable))


def panic_location(value: bytes) -> tuple[bytes, bytes] | None:
    """The symbol of the file's name and the column, if a constant looks like Rust's `Location`."""
    found = _LOCATION.search(value) if len(value) < _LONGEST_LOCATION else None
    return (found[1], unescape(found[2])[-4:]) if found else None


def is_edited_rust_file(name: bytes) -> bool:
    """Given the text of the constant that holds it. Nobody edits the standard library or a downloaded crate."""
    return bool(_RUST_FILE.search(name)) and not _FOREIGN_RUST_FILE.search(name)
