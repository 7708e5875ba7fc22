"""Sends the plainest `parpm compile` to the daemon without argparse and `Options`, which take longer than it does."""

import os

_LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os", "-Oz")
# Anything larger takes long enough for progress and streamed diagnostics to matter, and the shortcut not to.
_LARGEST_INPUT = 100_000


def daemon_by_default() -> bool:
    return os.environ.get("PARPM_DAEMON", "").lower() not in ("", "0", "false", "no", "off")


def take_shortcut(words: list[str]) -> list[str] | None:
    """None if the command is done; otherwise the words for the full parser."""
    if words[:1] != ["compile"] or not ("--daemon" in words or daemon_by_default()):
        return words
    rest, output, options = [], None, {}
    remaining = iter(words[1:])
    for word in remaining:
        if word == "-o":
            output = next(remaining, "")
            if not output or output.startswith("-"):
                return words
        elif word in _LEVELS:
            options["level"] = word[2]
        elif word not in ("--daemon", "--no-cache"):
            rest.append(word)
    # Only a regular file can be read again for a local compile.
    if len(rest) != 1 or rest[0].startswith("-") or not os.path.isfile(rest[0]):
        return words
    if os.path.getsize(rest[0]) > _LARGEST_INPUT:
        return words
    return None if _compile(rest[0], output, options, "--no-cache" not in words) else [*words, "--no-daemon"]


def _compile(path: str, output: str | None, options: dict[str, str], use_cache: bool) -> bool:
    from parpm.cli.units import Unit, output_name
    from parpm.daemon.client import try_request
    from parpm.daemon.protocol import compile_request
    from parpm.files import check_writable, write_output_file
    from parpm.messages import show_diagnostics

    unit = Unit([path], output or output_name(path, "obj"))
    check_writable(unit.output)
    request = compile_request(unit.inputs(), options, use_cache=use_cache, verify_cache=False)
    if result := try_request(request, None, None):
        show_diagnostics(result.diagnostics)
        write_output_file(unit.output, result.output)
    return result is not None
