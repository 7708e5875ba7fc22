"""One part of a module that is read lazily: some of its functions, and only the outline of the rest."""

from parpm.llvm.capi import Pointer, llvm, take_error
from parpm.llvm.module import InvalidModule, Module
from parpm.llvm.symbols import pointers
from parpm.support.errors import NeedsOnePart, readable

# Functions are dealt out in runs of this many. Their sizes are not known before they are read.
_RUN = 4


class LazyPart:
    """The functions that one worker reads from a module. The first part also has the variables.

    A module that `is_loaded` already has every body.
    """

    def __init__(self, module: Module, number: int, count: int, *, is_loaded: bool = False) -> None:
        self.module, self.is_first, self._is_loaded = module, number == 0, is_loaded
        defined = [function for function in pointers(module, "Function") if not llvm.IsDeclaration(function)]
        # LLVM has read the functions whose labels a variable holds, and passes change both together.
        early = set() if is_loaded else set(filter(llvm.GetFirstBasicBlock, defined))
        owners = [0 if function in early else at // _RUN % count for at, function in enumerate(defined)]
        self.positions = [at for at, owner in enumerate(owners) if owner == number]
        self._others = [function for function, owner in zip(defined, owners, strict=True) if owner != number]
        self.instructions = 0
        for at in self.positions:
            if error := llvm.Materialise(defined[at]).value:
                raise InvalidModule(readable(take_error(error)))
            self.instructions += llvm.CountFunctionInstructions(defined[at])
        if not is_loaded and not early.issuperset(filter(llvm.GetFirstBasicBlock, self._others)):
            raise NeedsOnePart("a function holds the label of another")
        self._last_variable: Pointer | None = llvm.GetLastGlobal(module.pointer)

    def drop_other_bodies(self) -> None:
        """Delete other parts' bodies, since passes cannot skip an unread one. Their linkage stays the same."""
        for function in self._others:
            llvm.DeleteBody(function, True)
        if self._is_loaded and llvm.GetFirstUse(self._deleted_label()):
            raise NeedsOnePart("it takes the address of a label")

    def _deleted_label(self) -> Pointer:
        """What LLVM leaves in place of the address of a block that it deletes."""
        context = self.module.context
        one = llvm.ConstInt(llvm.IntTypeInContext(context, 32), 1, False)
        return int(llvm.ConstIntToPtr(one, llvm.PointerTypeInContext(context, 0)))

    def drop_what_others_print(self) -> None:
        if llvm.GetLastGlobal(self.module.pointer) != self._last_variable:
            raise NeedsOnePart("a pass has added a variable")
        for variable in () if self.is_first else pointers(self.module, "Global"):
            llvm.SetInitializer(variable, None)
