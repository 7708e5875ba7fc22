"""Tells the commands whose arguments belong to a compiler or a linker."""


def is_for_another_tool(words: list[str]) -> bool:
    if words[:1] in (["ld"], ["cargo"]):
        return words[1:] not in ([], ["-h"], ["--help"])
    return words[:1] in (["cc"], ["rustc"]) and len(words) > 1 and not words[1].startswith("-")
