"""Changes the line numbers in the parts of 32-bit DWARF 2 to 5 that hold them."""

from collections.abc import Callable

from parpm.support.errors import Mismatch

LineMap = Callable[[int], int]

_LINE_ATTRIBUTES = (0x3B, 0x59)
_DATA4, _IMPLICIT_CONSTANT = 0x06, 0x21
# How to get past a value: its size, or one of these.
_LINE, _NUMBER, _TEXT, _BLOCK, _BLOCK1, _BLOCK2, _BLOCK4 = range(-7, 0)
_FORMS_BY_STEP = {
    0: (0x19, 0x21),
    1: (0x0B, 0x0C, 0x11, 0x25, 0x29),
    2: (0x05, 0x12, 0x26, 0x2A),
    3: (0x27, 0x2B),
    4: (0x06, 0x0E, 0x10, 0x13, 0x17, 0x1F, 0x28, 0x2C),
    8: (0x01, 0x07, 0x14, 0x20),
    16: (0x1E,),
    _NUMBER: (0x0D, 0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23),
    _TEXT: (0x08,),
    _BLOCK: (0x09, 0x18),
    **{_BLOCK1: (0x0A,), _BLOCK2: (0x03,), _BLOCK4: (0x04,)},
}
_STEPS = {form: step for step, forms in _FORMS_BY_STEP.items() for form in forms}
_LENGTH_SIZES = {_BLOCK1: 1, _BLOCK2: 2, _BLOCK4: 4}
_TYPE_UNIT, _TYPE_UNIT_FIELDS = 2, 12
_EXTENDED, _ADVANCE_LINE, _FIXED_ADVANCE, _END_SEQUENCE = 0, 3, 9, 1


def read_abbreviations(table: bytes) -> dict[int, list[int]]:
    """For each code, the steps that lead through an entry."""
    layouts, at = {0: list[int]()}, 0
    while table[at]:
        code, at = _number(table, at)
        at = _number(table, at)[1] + 1
        steps = layouts[code] = []
        while table[at] or table[at + 1]:
            attribute, at = _number(table, at)
            form, at = _number(table, at)
            at = _number(table, at)[1] if form == _IMPLICIT_CONSTANT else at
            if (step := _LINE if attribute in _LINE_ATTRIBUTES and form == _DATA4 else _STEPS.get(form)) is None:
                raise Mismatch(f"the debug information has the unknown form {form:#x}")
            if step >= 0 and steps and steps[-1] >= 0:
                steps[-1] += step
            else:
                steps.append(step)
        at += 2
    return layouts


def with_declared_lines(units: bytes, layouts: dict[int, list[int]], real: LineMap, *, are_types: bool) -> bytes:
    """Only lines of four bytes are looked at, so nothing moves."""
    data, at = bytearray(units), 0
    while at < len(data):
        end, version = at + 4 + _fixed(data, at, 4), _fixed(data, at + 4, 2)
        is_type = data[at + 6] == _TYPE_UNIT if version == 5 else are_types
        at += 11 + (version == 5) + _TYPE_UNIT_FIELDS * is_type
        while at < end:
            code, at = (data[at], at + 1) if data[at] < 0x80 else _number(data, at)
            for step in layouts[code]:
                if step >= 0:
                    at += step
                elif step == _LINE:
                    data[at : at + 4] = real(_fixed(data, at, 4)).to_bytes(4, "little")
                    at += 4
                elif step == _NUMBER:
                    at = at + 1 if data[at] < 0x80 else _number(data, at)[1]
                elif step == _BLOCK:
                    at = sum(_number(data, at))
                elif step == _TEXT:
                    at = data.index(0, at) + 1
                else:
                    at += _LENGTH_SIZES[step] + _fixed(data, at, _LENGTH_SIZES[step])
        if at != end:
            raise Mismatch("a unit of debug information does not end where it says")
    return bytes(data)


def with_table_lines(table: bytes, real: LineMap) -> tuple[bytes, list[tuple[int, int]]]:
    """One line table. Also where bytes have moved: from each old offset on, by how much."""
    version = _fixed(table, 4, 2)
    if 4 + _fixed(table, 0, 4) != len(table):
        raise Mismatch("a shard has several line tables")
    header = 12 if version == 5 else 10
    at, settings = header + _fixed(table, header - 4, 4), header + 2 + (version >= 4)
    line_base, line_range, first_special = table[settings] - 256 * (table[settings] > 127), *table[settings + 1 :][:2]
    operands = b"\0" + table[settings + 3 : settings + 2 + first_special]
    steps = [line_base + (opcode - first_special) % line_range for opcode in range(256)]
    new, moves, copied, line = bytearray(), [(0, 0)], 0, 1
    while at < len(table):
        opcode, at = table[at], at + 1
        if opcode >= first_special:
            line += steps[opcode]
        elif opcode == _ADVANCE_LINE:
            distance, end = _number(table, at)
            distance -= (table[end - 1] >> 6) << 7 * (end - at)
            if (wanted := real(line + distance) - real(line)) != distance:
                new += table[copied:at] + _signed(wanted)
                copied = end
                moves.append((end, len(new) - end))
            line, at = line + distance, end
        elif opcode == _EXTENDED:
            size, at = _number(table, at)
            line, at = 1 if table[at] == _END_SEQUENCE else line, at + size
        elif opcode == _FIXED_ADVANCE:
            at += 2
        else:
            for _ in range(operands[opcode]):
                at = at + 1 if table[at] < 0x80 else _number(table, at)[1]
    new += table[copied:]
    new[:4] = (len(new) - 4).to_bytes(4, "little")
    return bytes(new), moves


def _fixed(data: bytes | bytearray, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _number(data: bytes | bytearray, at: int) -> tuple[int, int]:
    """An unsigned LEB128, and where it ends."""
    value = shift = 0
    while data[at] >= 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _signed(value: int) -> bytes:
    encoded = bytearray()
    while not -0x40 <= value < 0x40:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value & 0x7F])
