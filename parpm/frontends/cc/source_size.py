"""Estimates how much code a source file holds, counting the sources that it includes, without a preprocessor."""

import os

CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CC", ".CPP", ".ii")
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".H")
# Templates and inline functions make a byte of C++ several times the work of a byte of C.
_CPP_WEIGHT = 4
_BYTES_PER_BLOCK = 200


def reaches(source: str, folders: list[str], threshold: int) -> bool:
    """Whether `source` amounts to `threshold` bytes of C. `folders` are searched for what it includes.

    Conditionals are not evaluated, so the estimate errs towards large, which costs only a closer look.
    """
    weight = _CPP_WEIGHT if source.endswith(CPP_SUFFIXES) else 1
    total, pending, seen = 0, [source], set()
    while pending and total < threshold:
        path = pending.pop()
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if path != source and path.endswith(_HEADER_SUFFIXES):
                # A header counts only if it is a whole library, with function bodies.
                if status.st_size >= threshold:
                    total += min(status.st_size, _read(path).count(b"{") * _BYTES_PER_BLOCK)
                continue
            total += status.st_size * weight
            if total < threshold:
                pending += _included_files(path, folders)
        except OSError:
            continue
    return total >= threshold


def may_instantiate(source: str) -> bool:
    """Whether it is C++ with headers or templates, whose size says nothing of its work."""
    try:
        return source.endswith(CPP_SUFFIXES) and any(map(_read(source).__contains__, (b"include", b"template")))
    except OSError:
        return False


def _included_files(path: str, folders: list[str]) -> list[str]:
    found = []
    for rest in _read(path).split(b"include")[1:]:
        line = os.fsdecode(rest[:4096].partition(b"\n")[0].strip())
        if line.startswith('"'):
            name, searched = line[1:].partition('"')[0], [os.path.dirname(path), *folders]
        elif line.startswith("<"):
            name, searched = line[1:].partition(">")[0], folders
        else:
            continue
        for folder in searched:
            if os.path.isfile(candidate := os.path.join(folder, name)):
                found.append(candidate)
                break
    return found


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
