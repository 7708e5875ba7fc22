"""Puts real files, lines and names into LLVM's messages about a shard that has only stubs of them."""

import json
import re
from collections.abc import Sequence

from parpm.shards.text.debug_stubs import FIRST_STAND_IN, StubbedPart
from parpm.shards.text.metadata import fields
from parpm.support.errors import readable
from parpm.support.ir_strings import unescape

# In plain text, or between single quotes in a record's YAML. Printed IR has double quotes, and stays as it is.
_STUB = re.compile(
    r"(?P<call>callsite |@ )?(?<!\")(?P<quote>')?parpm:(?P<stem>[0-9a-f]++)\.(?P<number>[0-9]++);(?(quote)')"
    r"(?:(?P<between>:|,\s+Line: )(?P<line>[0-9]++))?"
)


def without_stubs(parts: Sequence[StubbedPart], messages: Sequence[str]) -> list[str]:
    listings = [part.listing() for part in parts]

    def real(found: re.Match[str]) -> str:
        stem, line = found["stem"].encode(), int(found["line"] or -1)
        part = next((at for at, each in enumerate(parts) if stem in each.meanings), None)
        if part is None or (meaning := parts[part].meanings[stem][int(found["number"])]).kind != "lines":
            return found[0]
        # After a function's name comes a call's distance from its first line.
        if meaning.file and not found["call"] and (line == 0 or line >= FIRST_STAND_IN):
            name, line = fields(listings[part], meaning.file)[b"filename"], line and line + meaning.shift
        else:
            name = fields(listings[part], meaning.node).get(b"linkageName", b"")
        text = readable(unescape(name))
        shown = json.dumps(text, ensure_ascii=False) if found["quote"] else text
        return (found["call"] or "") + shown + (f"{found['between']}{line}" if found["between"] else "")

    return [_STUB.sub(real, message) for message in messages]
