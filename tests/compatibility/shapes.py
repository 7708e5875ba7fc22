"""Compares documents as a program that reads them would: by their fields and types, not their figures."""

# A reader tells documents and their parts apart by these, so their values count too.
TAGS = {"version", "protocol", "type", "reason", "severity", "ph", "cat", "runner", "hook", "barrier", "walk"}
TAGS |= {"parpm_plan_version", "parpm_trace_version"}


def losses(stored, today, path=""):
    """What a reader of `stored` would miss in `today`."""
    if type(stored) is not type(today) and (type(stored), type(today)) != (float, int):
        return [f"{path} was {type(stored).__name__} and is {type(today).__name__}"]
    if isinstance(stored, dict):
        gone = [f"{path}.{key} is gone" for key in stored if key not in today]
        return gone + [
            lost for key in stored if key in today for lost in losses(stored[key], today[key], f"{path}.{key}")
        ]
    if isinstance(stored, list):
        return [lost for item in stored for lost in _item_losses(item, today, f"{path}[]")]
    # The daemon's status has the release under `version`, which does change.
    if path.rpartition(".")[2] in TAGS and not path.endswith(".status.version") and stored != today:
        return [f"{path} was {stored!r} and is {today!r}"]
    return []


def _item_losses(item, candidates, path):
    # Lists of names and numbers follow the partition, and may rightly be empty.
    if_empty = [f"{path} is empty"] if isinstance(item, dict) else []
    return min((losses(item, candidate, path) for candidate in candidates), key=len, default=if_empty)


def one_of_each(document):
    """The document with one item of each shape in each list."""
    if isinstance(document, dict):
        return {key: one_of_each(value) for key, value in document.items()}
    if not isinstance(document, list):
        return document
    kept = []
    for item in map(one_of_each, document):
        if all(losses(item, other) for other in kept):
            kept.append(item)
    return kept
