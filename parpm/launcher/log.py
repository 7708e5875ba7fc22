"""Says what the launcher decided, where PARPM_LOG asks for it."""

import os
import sys


def log_decision(command: list[str], decision: str) -> None:
    destination = os.environ.get("PARPM_LOG", "")
    if destination in ("", "0"):
        return

    import shlex

    line = f"parpm: {decision}: {shlex.join(command)}".replace("\n", "\\n") + "\n"
    if "/" in destination:
        try:
            # One appending write, so that the lines of a parallel build do not mix.
            with open(destination, "ab", buffering=0) as file:
                file.write(os.fsencode(line))
            return
        except OSError as error:
            line = f"parpm: warning: cannot write PARPM_LOG to {destination}: {error.strerror}\n{line}"
    sys.stderr.write(line)
    sys.stderr.flush()
