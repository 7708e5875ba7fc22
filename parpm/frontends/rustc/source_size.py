"""Estimates how much source a crate has, by following its `mod` declarations without a parser."""

import os


def reaches(root: str, threshold: int) -> bool:
    total, pending, seen = 0, [root], set()
    while pending and total < threshold:
        path = pending.pop()
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) not in seen and os.path.isfile(path):
                seen.add((status.st_dev, status.st_ino))
                total += status.st_size
                pending += _named_files(path) if total < threshold else ()
        except (OSError, ValueError):
            continue
    return total >= threshold


def _named_files(path: str) -> list[str]:
    """Wherever its modules, and the Rust files that it names in a string, may be."""
    with open(path, "rb", buffering=0) as file:
        text = os.fsdecode(file.read())
    folders, files = [os.path.dirname(path), path.removesuffix(".rs")], []
    for rest in text.split("mod ")[1:]:
        head = rest[:256].lstrip().removeprefix("r#")
        if (name := head.partition(";")[0].rstrip()).isidentifier():
            files += [f"{name}.rs", f"{name}/mod.rs"]
        elif (name := head.partition("{")[0].rstrip()).isidentifier():
            folders += filter(os.path.isdir, [os.path.join(folder, name) for folder in folders])
    files += [before.rpartition('"')[2][-256:] + ".rs" for before in text.split('.rs"')[:-1]]
    return [os.path.join(folder, name) for folder in folders for name in files]
