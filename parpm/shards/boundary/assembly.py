"""Finds out which assembly reaches beyond its own statement, and asks LLVM's assembler what that does to the file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypedDict

from parpm.shards.vocabulary import DIRECTIVES, Rule

_WORD = rb'"[^"\n]*+"|[A-Za-z_.\x80-\xff][\w.$\x80-\xff]*+'
_WORDS = re.compile(_WORD)
_UNIQUE_NUMBER = b"${:uid}"
_OPERAND = re.compile(rb"\$(?:\$|[(|)]|\d++|\{[^}]*+\})")
_BREAK = re.compile(rb"[;\r]|/\*|\*/")
_DIRECTIVE = re.compile(rb"(?<![\w.])\.(?!L)[A-Za-z0-9_]++")
_DEFINITION = re.compile(
    rb"(?:^|(?<=:))[ \t]*+(?:(%s|\d\w*+)[ \t]*+(:|=(?!=))|\.(?i:set|equ|equiv)[ \t]++(%s))" % (_WORD, _WORD),
    re.MULTILINE,
)
_NUMBER_OR_REGISTER = re.compile(rb"[ \t,]*+[-%\d]")
_NUMBER = re.compile(rb"(?<![\w.$])(\d++)(?=[ \t]*+:|[fb]\b)")
_VERSIONED = re.compile(rb"(?i:\.symver)[ \t]++(%s)" % _WORD)
_PRINTED_DIRECTIVE = re.compile(rb"^[ \t]*+(\.\w++)(?![ \t]*+=|[\w.$]*+:)", re.MULTILINE)
_DIFFERENCE = re.compile(rb"[\w.}][ \t]*+-[ \t(]*+(?:[A-Za-z_.]|\$[{\d])")
# Macros outlast the statement that defines them, and can spell any directive.
_MAKES_STATEMENTS = re.compile(rb"\.(?:macro|include|irp)|\\\(\)", re.IGNORECASE)
_DEFINES_MACROS = re.compile(rb"\.(?:macro|include)", re.IGNORECASE)
_EMBEDS = re.compile(rb"\.incbin\b", re.IGNORECASE)

PROBE_NOTES = b".note.stapsdt"
"""SystemTap's probes. Each note stands alone, so their order means nothing."""
_PROBE_NOTE = re.compile(rb'\.pushsection \.note\.stapsdt, ?"\??", ?["@%]note"?\s(.*?)\.popsection', re.DOTALL)
# Every file with a probe defines this byte, in a group of which the linker keeps one.
_PROBE_BASE = re.compile(
    rb"\.ifndef _\.stapsdt\.base\s+"
    rb'\.pushsection \.stapsdt\.base, ?"aGR?", ?["@%]progbits"?, ?\.stapsdt\.base, ?comdat\s+'
    rb"\.weak _\.stapsdt\.base\s+\.hidden _\.stapsdt\.base\s+_\.stapsdt\.base: ?\.(?:space 1|byte 0)\s+"
    rb"(?:\.size _\.stapsdt\.base, ?1\s+)?\.popsection\s+\.endif"
)


class Assembly(TypedDict):
    """What a module's assembly does. All that has an effect beyond its own statement is *far-reaching*."""

    far_reaching: list[bytes]
    """The templates of inline assembly that are."""
    touched: list[bytes]
    """Every name that far-reaching assembly may define, change or use."""
    spelled_out: list[bytes]
    """Every name in any assembly."""
    redirected: list[bytes]
    """Names that it makes stand for others, so that they may be missing from the symbol table."""
    unexportable: list[bytes]
    """Names that it gives several values, so that a use means something only in its place."""
    directives: list[bytes]
    reads_files: bool


def examine(module_level: bytes, templates: Iterable[bytes], assemble: Callable[[bytes], bytes]) -> Assembly:
    """`assemble` gives the statements that LLVM's assembler makes of a text, one to a line."""
    inline = {template: _without_operands(template, number) for number, template in enumerate(templates)}
    has_macros = any(map(_DEFINES_MACROS.search, (module_level, *inline.values())))
    borrowed = set().union(*(_borrowed_labels(code) for code in (module_level, *inline.values())))
    far = {
        template: code
        for template, code in inline.items()
        if has_macros
        or not _is_plain(template, _without_probes(code))
        or not borrowed.isdisjoint(_NUMBER.findall(code))
    }
    written = b"\n".join([module_level, *far.values()])
    # The bytes of an embedded file define nothing, and printing them would take long.
    printed = assemble(_EMBEDS.sub(b".ascii", written)) if written.strip() else b""
    # What is written counts too, as a condition on an operand may hide it from the assembler here.
    both = printed + b"\n" + _BREAK.sub(b"\n", written)

    defined = {(label or constant).strip(b'"') for label, _, constant in _DEFINITION.findall(both)}
    far |= {template: code for template, code in inline.items() if not defined.isdisjoint(words(code))}
    values = Counter(_assigned(printed))
    redirected = {*_assigned(both, only_names=True), *(name.strip(b'"') for name in _VERSIONED.findall(both))}
    touched = words(b"\n".join([printed, module_level, *far.values()]))
    return Assembly(
        far_reaching=list(far),
        touched=sorted(touched),
        spelled_out=sorted(touched.union(*map(words, inline.values()))),
        redirected=sorted(name for name in redirected if values[name] <= 1 and not is_temporary(name)),
        unexportable=sorted(name for name, count in values.items() if count > 1),
        directives=sorted(set(_PRINTED_DIRECTIVE.findall(printed))),
        reads_files=reads_files([module_level, *inline]),
    )


def reads_files(pieces: Iterable[bytes]) -> bool:
    """Whether the assembler may open files, which no cache key covers."""
    return any(_EMBEDS.search(piece) or _MAKES_STATEMENTS.search(piece) for piece in pieces)


def is_temporary(name: bytes) -> bool:
    """Whether the assembler leaves a symbol of this name out of the symbol table."""
    return name.startswith(b".L") or name == b"."


def words(code: bytes) -> set[bytes]:
    """Every name in the text, and more."""
    found = {word.strip(b'"') for word in _WORDS.findall(code)}
    return found | {word.partition(b"$")[0] for word in found} | set(re.findall(rb"[A-Za-z_]\w*+", code))


def _without_operands(template: bytes, number: int) -> bytes:
    """The template with a readable stand-in for each placeholder, and each dialect on a line of its own."""
    stand_ins = {b"$$": b"$", b"$(": b"\n", b"$|": b"\n", b"$)": b"\n", _UNIQUE_NUMBER: b"%d" % (10**9 + number)}
    return _OPERAND.sub(lambda found: stand_ins.get(found[0], b"0"), template)


def _without_probes(code: bytes) -> bytes:
    """The assembly without the directives around a probe's note, or the base that each shard may define again."""
    return _PROBE_NOTE.sub(rb"\1", _PROBE_BASE.sub(b"", code))


def _is_plain(template: bytes, code: bytes) -> bool:
    """Whether it has only instructions, data and labels that nothing else can name, so that any shard may copy it."""
    code = _BREAK.sub(b"\n", code)
    if any(DIRECTIVES.rule(directive.lower()) is not Rule.COPIED for directive in _DIRECTIVE.findall(code)):
        return False
    # The assembler can subtract a symbol only where it is defined.
    if _DIFFERENCE.search(template):
        return False
    suspects = re.findall(rb"[\w.$]++", code) if _UNIQUE_NUMBER in template else ()
    numbered = {word for word in suspects if re.search(rb"1\d{9}", word)}
    labels = set()
    for name, sign, _ in _DEFINITION.findall(code):
        if sign != b":" or not (name.isdigit() or name in numbered):
            return False
        labels.add(name)
    # Each shard counts from 0 again, so the number may only tell labels apart.
    return all(word in labels or word.rstrip(b"fb") in labels for word in numbered)


def _borrowed_labels(code: bytes) -> set[bytes]:
    """The numbers of the labels that `1b` or `1f` finds in another piece of assembly."""
    behind, ahead, borrowed = set(), set[bytes](), set()
    for found in _NUMBER.finditer(code):
        direction = code[found.end() : found.end() + 1]
        if direction == b"f":
            ahead.add(found[1])
        elif direction != b"b":
            behind.add(found[1])
            ahead.discard(found[1])
        elif found[1] not in behind:
            borrowed.add(found[1])
    return borrowed | ahead


def _assigned(code: bytes, *, only_names: bool = False) -> list[bytes]:
    """What is given a value. With `only_names`, not a number or a register."""
    return [
        (found[1] or found[3]).strip(b'"')
        for found in _DEFINITION.finditer(code)
        if found[2] != b":" and not (only_names and _NUMBER_OR_REGISTER.match(code, found.end()))
    ]
