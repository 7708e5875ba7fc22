"""A pipeline written in code, and the edits that can be made to one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Union

from parpm.plan.declarations import Pass
from parpm.plan.suggestions import suggestion
from parpm.plan.syntax import Element, leaves, rewrite
from parpm.support.errors import ParpmError

Item = Union[str, Pass, type[Pass], "Pipeline"]
Anchor = str | type[Pass]
Occurrence = int | Literal["all"] | None


class Edit(NamedTuple):
    action: Literal["insert before", "insert after", "replace", "remove"]
    anchor: Anchor
    occurrence: Occurrence
    items: Sequence[Item]

    def apply(self, elements: Sequence[Element], new: Sequence[Element]) -> list[Element]:
        """`new` is the text of the edit's items."""
        anchor = self.anchor if isinstance(self.anchor, str) else self.anchor.name
        passes = list(leaves(elements))
        found = [index for index, element in enumerate(passes) if anchor in (element.name, element.head)]
        failure = f"cannot {self.action} {anchor!r}: the pipeline has"
        if not found:
            raise ParpmError(f"{failure} no such pass.{suggestion(anchor, {element.name for element in passes})}")
        if self.occurrence is None and len(found) > 1:
            raise ParpmError(
                f"{failure} it {len(found)} times, so the anchor is ambiguous. "
                "Choose with occurrence=0 (the first), -1 (the last) or 'all'"
            )
        if isinstance(self.occurrence, int):
            if not -len(found) <= self.occurrence < len(found):
                raise ParpmError(f"{failure} no occurrence {self.occurrence} of it, only 0 to {len(found) - 1}")
            found = [found[self.occurrence]]
        positions = iter(range(len(passes)))

        def edited(element: Element) -> Sequence[Element]:
            if next(positions) not in found:
                return [element]
            return {"insert before": [*new, element], "insert after": [element, *new]}.get(self.action, new)

        return rewrite(elements, edited)


class Pipeline:
    """Passes in running order: LLVM's text, Python passes and other pipelines. An edit returns a new pipeline.

    One with a `name`, in a plugin's top level, can be run with `--passes NAME`.
    """

    def __init__(self, *items: Item, name: str | None = None, description: str = "") -> None:
        for item in items:
            if not isinstance(item, str | Pass | Pipeline) and not (isinstance(item, type) and issubclass(item, Pass)):
                raise TypeError(f"a pipeline holds text, passes and pipelines, not {item!r}")
        self.items, self.name, self.description = items, name, description
        self.edit: Edit | None = None

    def named(self, name: str, description: str = "") -> "Pipeline":
        return Pipeline(self, name=name, description=description)

    def insert_before(self, anchor: Anchor, *items: Item, occurrence: Occurrence = None) -> "Pipeline":
        return self._edited(Edit("insert before", anchor, occurrence, items))

    def insert_after(self, anchor: Anchor, *items: Item, occurrence: Occurrence = None) -> "Pipeline":
        return self._edited(Edit("insert after", anchor, occurrence, items))

    def replace(self, anchor: Anchor, *items: Item, occurrence: Occurrence = None) -> "Pipeline":
        return self._edited(Edit("replace", anchor, occurrence, items))

    def remove(self, anchor: Anchor, *, occurrence: Occurrence = None) -> "Pipeline":
        return self._edited(Edit("remove", anchor, occurrence, ()))

    def pass_classes(self) -> list[type[Pass]]:
        classes: list[type[Pass]] = []
        for item in (*self.items, *(self.edit.items if self.edit else ())):
            if isinstance(item, Pipeline):
                classes += item.pass_classes()
            elif not isinstance(item, str):
                classes.append(item if isinstance(item, type) else type(item))
        return classes

    def _edited(self, edit: Edit) -> "Pipeline":
        if not isinstance(edit.anchor, str) and not (isinstance(edit.anchor, type) and issubclass(edit.anchor, Pass)):
            raise TypeError(f"an anchor is a pass's name or class, not {edit.anchor!r}")
        if edit.occurrence not in (None, "all") and not isinstance(edit.occurrence, int):
            raise TypeError(f"an occurrence is a number or 'all', not {edit.occurrence!r}")
        edited = Pipeline(self)
        edited.edit = edit._replace(items=Pipeline(*edit.items).items)
        return edited
