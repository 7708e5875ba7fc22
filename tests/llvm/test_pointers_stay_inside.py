"""Import rules keep ctypes and LLVM's functions in llvm/. They cannot see attributes, so this test does."""

import ast
from pathlib import Path

import parpm

PACKAGE = Path(parpm.__file__).parent
POINTERS = {"pointer", "_pointer", "pointer_of", "pointers"}


def uses_of_pointers(files):
    return [
        f"{file}:{node.lineno}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if (isinstance(node, ast.Attribute) and node.attr in POINTERS)
        or (isinstance(node, ast.alias) and node.name in POINTERS)
    ]


def test_no_code_outside_the_binding_takes_a_pointer():
    assert uses_of_pointers(file for file in PACKAGE.rglob("*.py") if PACKAGE / "llvm" not in file.parents) == []
    assert uses_of_pointers([PACKAGE / "llvm" / "module.py"])
