"""The program that lld asks for the object. It runs without parpm on its path, and waits until the object is there."""

import os
import sys


def main(line: str, folder: str, resolution: str, order: str) -> None:
    # lld has written these beside its output, and reads none of them again.
    for path, name in ((resolution, "resolution"), (order, "order")):
        with open(path, "rb") as original, open(f"{folder}/{name}", "wb") as copy:
            copy.write(original.read())
        os.unlink(path)
    os.write(int(line), b"1")
    sys.exit(not os.read(int(line), 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
