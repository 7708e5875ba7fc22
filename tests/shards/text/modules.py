"""Generates modules whose names and strings hold any bytes, and above all those that look like IR's own syntax."""

from hypothesis import Phase, settings
from hypothesis import strategies as some

from parpm.llvm.module import Module

LOOKALIKES = (
    *(
        b'"',
        b"\\",
        b"\\22",
        b"\n",
        b"\n}\n",
        b" ",
        b"@",
        b"@f(",
        b"%",
        b"%T",
        b"$",
        b"!0",
        b"#0",
        b"(",
        b")",
        b"{",
        b"}",
    ),
    *(b",", b";", b":", b" = ", b", section ", b", align 4", b" comdat", b" !dbg !1", b", !srcloc !0", b"define "),
    *(b"blockaddress(@f, %a)", b"struct.a", b".1", b"0", b"a", b"-", b"\xff"),
)
_PIECES = some.sampled_from(LOOKALIKES) | some.integers(1, 255).map(lambda code: bytes([code]))
# LLVM refuses a name with a NUL in it.
NAMES = some.lists(_PIECES, min_size=1, max_size=4).map(b"".join)
# LLVM prints an attribute's key without escapes, and cannot read some back.
KEYS = NAMES.map(lambda name: name.translate(None, b'"\\\n') or b"key")
STRINGS = some.lists(_PIECES | some.just(b"\0"), max_size=6).map(b"".join)
LINKAGES = (b"", b"internal", b"private", b"weak", b"weak_odr", b"linkonce", b"linkonce_odr")
TRIPLE = b'target triple = "x86_64-unknown-linux-gnu"'


def seeded(examples):
    """Shrinking a whole module takes minutes, so a failure is shown as it was found."""
    return settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples,
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )


def spelt(raw):
    """With every byte escaped, which shares nothing with the code under test."""
    return b'"%s"' % b"".join(b"\\%02x" % byte for byte in raw)


def parsed(text):
    module = Module(text, [], keep_names=True)
    module.verify()
    return module


def printed(text):
    return parsed(text).text()


@some.composite
def _around(draw, name):
    """A definition's qualifiers, and its properties."""
    linkage = draw(some.sampled_from(LINKAGES))
    visibility = (
        b"" if linkage in (b"internal", b"private") else draw(some.sampled_from((b"", b"hidden", b"protected")))
    )
    choices = (b"section " + spelt(draw(NAMES)), b"comdat($%s)" % name, b"align %d" % 2 ** draw(some.integers(0, 8)))
    return b"%s %s" % (linkage, visibility), [each for each in choices if draw(some.booleans())]


@some.composite
def modules(draw):
    """Two variables and up to five functions, which use each other, with types, attributes and metadata."""
    text, record, *functions = symbols = [
        spelt(raw) for raw in draw(some.lists(NAMES, min_size=4, max_size=5, unique=True))
    ]
    type_, string = spelt(draw(NAMES)), draw(STRINGS)
    lines = [TRIPLE, b"%%%s = type { ptr, ptr }" % type_, *(b"$%s = comdat any" % name for name in symbols)]
    values = {
        text: b"[%d x i8] c%s" % (len(string), spelt(string)),
        record: b"%%%s { ptr @%s, ptr @%s }" % (type_, text, functions[0]),
    }
    for name, value in values.items():
        qualifiers, properties = draw(_around(name))
        kind = draw(some.sampled_from((b"global", b"constant", b"thread_local global", b"unnamed_addr constant")))
        lines.append(b", ".join([b"@%s = %s %s %s" % (name, qualifiers, kind, value), *properties]))
    for number, name in enumerate(functions):
        qualifiers, properties = draw(_around(name))
        # A block may have the name of a type.
        label = type_ if draw(some.booleans()) else spelt(draw(NAMES))
        parameter = spelt(draw(NAMES.filter(lambda raw, label=label: spelt(raw) != label)))
        attribute = b"%s=%s" % (spelt(draw(KEYS)), spelt(draw(NAMES)))
        lines += [
            b"define %s ptr @%s(ptr %%%s, ...) %s %s {"
            % (qualifiers, name, parameter, attribute, b" ".join(properties)),
            b"  br label %%%s\n%s:" % (label, label),
            b"  load %%%s, ptr @%s, !note !%d" % (type_, record, number),
            b"  call ptr (ptr, ...) @%s(ptr @%s)" % (draw(some.sampled_from(functions)), text),
            b"  ret ptr %%%s\n}" % parameter,
            b"!%d = %s!{!%s, !9}" % (number, draw(some.sampled_from((b"", b"distinct "))), spelt(draw(STRINGS))),
        ]
    # The drawn functions may all have to share a shard.
    for name, used in ((b"plain_first", record), (b"plain_second", functions[-1])):
        lines.append(b"define ptr @%s(...) {\n  ret ptr @%s\n}" % (name, used))
    return printed(b"\n".join([*lines, b"!9 = !{!%s}" % spelt(draw(STRINGS)), b""]))
