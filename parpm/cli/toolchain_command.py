"""`parpm toolchain`."""

import argparse
import os
from contextlib import suppress

from parpm.llvm.toolchains.choice import choose_toolchain
from parpm.llvm.toolchains.download import megabytes, packages_of
from parpm.llvm.toolchains.install import install, remove
from parpm.llvm.toolchains.installed import installed
from parpm.llvm.toolchains.kits import KITS, PLATFORMS, is_installed, kit_folder
from parpm.llvm.toolchains.preferred import prefer, preferred
from parpm.llvm.toolchains.toolchain import named_toolchain
from parpm.support.errors import ParpmError

_AUTO = "auto"
_EXAMPLES = """examples:
  parpm toolchain install fast && parpm toolchain use fast
  parpm toolchain use /usr/lib/llvm-21
  parpm toolchain use auto"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    actions = parser.add_subparsers(required=True, dest="action", metavar="ACTION")
    actions.add_parser("list", help="show what is installed, and what can be")
    for action, summary in (("install", "download one, and print its folder"), ("remove", "delete a downloaded one")):
        actions.add_parser(action, help=summary).add_argument("name", choices=KITS)
    use = actions.add_parser("use", help="take this one wherever it is new enough, in the launcher too")
    use.add_argument("name", metavar="NAME", help=f"a downloaded one, a folder, or {_AUTO} to let parpm choose again")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "list":
        _list()
    elif arguments.action == "install":
        install(arguments.name)
        print(kit_folder(arguments.name))
    elif arguments.action == "use":
        _use(arguments.name)
    else:
        with suppress(ParpmError):
            if (chosen := preferred()) and chosen.prefix.resolve() == kit_folder(arguments.name).resolve():
                prefer(None)
        remove(arguments.name)
    return 0


def _list() -> None:
    usual = None
    with suppress(ParpmError):
        usual = choose_toolchain()
    print("installed (* is used unless a compiler or an input asks for another):")
    for each in dict.fromkeys(filter(None, (*installed(), usual))):
        print(f"{'*' if each == usual else ' '} LLVM {each.major}  {each.library}")
    print("downloads:")
    for name, kit in KITS.items() if os.uname().machine in PLATFORMS else ():
        # Without pins, only the channel knows the size.
        size = f"{megabytes(packages)} MB" if (packages := packages_of(name)) else ""
        print(f"  {name:13}{'installed' if is_installed(name) else size:11}{kit.summary}")


def _use(name: str) -> None:
    if name in KITS and not is_installed(name):
        raise ParpmError(f"{name} is not installed; `parpm toolchain install {name}` downloads it")
    prefer(None if name == _AUTO else named_toolchain(str(kit_folder(name)) if name in KITS else name, "`use`"))
