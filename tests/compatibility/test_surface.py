"""Names, parameters and flags may be added, but none may go or change."""

import pytest

from tests.compatibility.shapes import losses
from tests.compatibility.surface import broken, command_facts, python_facts


@pytest.mark.parametrize(("name", "facts"), [("python-api.txt", python_facts), ("commands.txt", command_facts)])
def test_what_a_release_promised_still_holds(release, name, facts):
    assert broken((release / name).read_text().splitlines(), facts()) == []


@pytest.mark.parametrize(
    ("today", "holds"),
    [
        ("f(a, /, b, c=1, d=2, *, e=3, g=4)", True),
        ("f(renamed, b=0, c=1, e=3)", True),
        ("f(a, /, b, d=2, c=1, *, e=3)", False),
        ("f(a, /, renamed, c=1, *, e=3)", False),
        ("f(a, b, /, c=1, *, e=3)", False),
        ("f(a, /, b, *, c=1, e=3)", False),
        ("f(a, /, b, c=True, *, e=3)", False),
        ("f(a, /, b, c=1, *, e)", False),
        ("f(a, /, b, c=1, *, e=3, needed)", False),
        ("f(a, /, b, c=1)", False),
        ("await f(a, /, b, c=1, *, e=3)", False),
    ],
)
def test_a_signature_holds_only_if_it_takes_every_old_call(today, holds):
    promise = "f(a, /, b, c=1, *, e=3)"
    assert broken([promise], [today]) == ([] if holds else [promise])


@pytest.mark.parametrize(
    ("today", "lost"),
    [
        ({"version": 1, "new": 0, "rows": [{"other": 1}, {"size": 9, "new": 0}]}, []),
        ({"version": 2, "rows": [{"size": 1}]}, [".version was 1 and is 2"]),
        ({"version": 1, "rows": [{"size": "1"}]}, [".rows[].size was int and is str"]),
        ({"version": 1, "rows": [{}]}, [".rows[].size is gone"]),
        ({"version": 1, "rows": []}, [".rows[] is empty"]),
    ],
)
def test_a_document_may_only_gain_fields(today, lost):
    assert losses({"version": 1, "rows": [{"size": 1}]}, today) == lost
