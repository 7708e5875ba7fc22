"""LLVM's pipeline text as a tree."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from parpm.support.errors import ParpmError

MAX_NESTING = 32
# A pipeline reaches `opt` as one argument, which Linux limits to 128 KiB.
MAX_PIPELINE_LENGTH = 100_000
_TOKEN = re.compile(r"[(),]|[^(),]+")


class Element(NamedTuple):
    """A pass, `name<parameters>`, or an adaptor with the passes inside it."""

    head: str
    children: tuple["Element", ...] | None = None

    @property
    def name(self) -> str:
        return self.head.partition("<")[0]

    @property
    def parameters(self) -> str:
        return self.head.partition("<")[2].removesuffix(">")

    def contains(self, name: str) -> bool:
        return self.name == name or any(child.contains(name) for child in self.children or ())

    def __str__(self) -> str:
        return self.head if self.children is None else f"{self.head}({show(self.children)})"


def show(elements: Iterable[Element]) -> str:
    return ",".join(map(str, elements))


def leaves(elements: Iterable[Element]) -> Iterator[Element]:
    """The passes, without their adaptors, in running order."""
    for element in elements:
        if element.children is None:
            yield element
        else:
            yield from leaves(element.children)


def rewrite(elements: Iterable[Element], replacement: Callable[[Element], Iterable[Element]]) -> list[Element]:
    """Replace each pass, in running order, with any number of elements. An adaptor left empty goes too."""
    rewritten: list[Element] = []
    for element in elements:
        if element.children is None:
            rewritten += replacement(element)
        elif children := rewrite(element.children, replacement):
            rewritten.append(Element(element.head, tuple(children)))
    return rewritten


def parse(text: str) -> list[Element]:
    levels: list[list[Element]] = [[]]
    previous = "("
    for token in filter(None, map(str.strip, _TOKEN.findall(text))):
        after_name = previous not in "(),"
        if token == "(" and after_name:
            if len(levels) > MAX_NESTING:
                raise ParpmError(f"the pipeline nests deeper than the limit of {MAX_NESTING}")
            levels.append([])
        elif token == ")" and len(levels) > 1 and previous != ",":
            children = tuple(levels.pop())
            levels[-1][-1] = Element(levels[-1][-1].head, children)
        elif token not in "()," and previous in "(,":
            levels[-1].append(Element(token))
        elif token != "," or previous in "(,":
            raise ParpmError(f"unexpected {token!r} after {previous!r} in the pipeline")
        previous = token
    if len(levels) > 1 or previous == ",":
        raise ParpmError(f"the pipeline ends too early, after {previous!r}")
    return levels[0]
