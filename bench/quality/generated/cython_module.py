"""A Cython module with extension types, fused types, memory views, generators and exceptions."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from bench.corpus.packages import Package
from bench.quality.generated.project import Project
from bench.support.commands import llvm_tool, run
from parpm.speedup.measure import Command

# It runs from its source folder, so nothing is installed.
CYTHON = Package("pypi", "cython", "3.1.4", "9aefefe831331e2d66ab31799814eae4d0f8a2d246cbaaaa14d1be29ef777683")

_MODULE = """
from libc.math cimport sqrt

ctypedef fused number:
    int
    long
    double

cdef class Shape:
    cpdef double area(self) except -1:
        raise NotImplementedError(type(self).__name__)

    def __lt__(self, Shape other):
        return self.area() < other.area()

cdef class Triangle(Shape):
    cdef readonly double a, b, c

    def __init__(self, a, b, c):
        self.a, self.b, self.c = a, b, c

    cpdef double area(self) except -1:
        cdef double s = (self.a + self.b + self.c) / 2
        if s < max(self.a, self.b, self.c):
            raise ValueError(f"no triangle has sides {self.a}, {self.b} and {self.c}")
        return sqrt(s * (s - self.a) * (s - self.b) * (s - self.c))

    def __repr__(self):
        return f"Triangle({self.a:g}, {self.b:g}, {self.c:g})"

def running_total(number[:] values):
    cdef Py_ssize_t i
    for i in range(1, values.shape[0]):
        values[i] += values[i - 1]
    return list(values[::2])

def primes(int limit):
    cdef unsigned char[::1] crossed = bytearray(limit)
    cdef int n, multiple
    for n in range(2, limit):
        if not crossed[n]:
            yield n
            for multiple in range(n * n, limit, n):
                crossed[multiple] = 1

def anagrams(words, *, key=lambda word: "".join(sorted(word))):
    cdef dict groups = {}
    for word in words:
        groups.setdefault(key(word), []).append(word)
    return sorted(group for group in groups.values() if len(group) > 1)
"""
_SCRIPT = """
import pickle
from array import array

from sampler import Shape, Triangle, anagrams, primes, running_total

class Square(Shape):
    def area(self):
        return 10.0

shapes = [Triangle(3, 4, 5), Square(), Triangle(2, 2, 3), Triangle(13, 14, 15)]
print([shape.area() for shape in sorted(shapes)])
print(pickle.loads(pickle.dumps(shapes[3])))
for code in "ild":
    print(running_total(array(code, range(20))))
print(list(primes(300)))
print(anagrams("stale least tin nit steal one".split()))
mistakes = [Shape().area, Triangle(1, 1, 9).area, lambda: running_total(array("b", [1])), lambda: primes(2**40)]
for mistake in mistakes:
    try:
        mistake()
    except Exception as error:
        print(repr(error), error.__traceback__.tb_next.tb_lineno)
"""


def cython_module() -> Project:
    return Project(_generate, _steps, [sys.executable, "exercise.py"], "sampler.c")


def _generate(folder: Path) -> None:
    (folder / "sampler.pyx").write_text(_MODULE)
    (folder / "exercise.py").write_text(_SCRIPT)
    environment = {**os.environ, "PYTHONPATH": str(CYTHON.unpacked())}
    run([sys.executable, "-m", "cython", "-3", "sampler.pyx"], directory=folder, environment=environment)


def _steps(launcher: Sequence[str]) -> list[Command]:
    clang = llvm_tool("clang")
    flags = ["-O2", "-g", "-fPIC", "-fwrapv", "-DNDEBUG", f"-I{sysconfig.get_path('include')}"]
    return [[*launcher, clang, *flags, "-c", "sampler.c"], [clang, "-shared", "sampler.o", "-lm", "-o", "sampler.so"]]
