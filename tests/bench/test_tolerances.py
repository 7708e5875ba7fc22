"""Beside each difference that the differential comparison tolerates, it still catches a planted fault."""

import pytest

from bench.differential.jit import printed_under
from bench.differential.links import MARK_DROPPED_CODE, dynamic_differences
from bench.differential.object_comparison import object_differences
from bench.quality.debug_info import dwarf_errors, new_dwarf_errors
from bench.support.commands import llvm_tool, run
from bench.support.objects import dynamic_symbols

LIBRARY = """
__attribute__((weak)) int optional(void);
int needed(void);
int own(void) { return 1; }
int api(void) { return optional() + needed() + own(); }
"""


@pytest.mark.parametrize(
    ("old", "new", "differing"),
    [
        (" + needed()", "", None),
        ("__attribute__((weak))", "", "U optional, w optional"),
        (" { return 1; }", ";", "T own, U own"),
        ("int api", "int more; int api", "B more"),
    ],
)
def test_only_an_import_that_one_library_lacks_may_differ(clang, old, new, differing):
    flags = ("-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld")
    actual, expected = (dynamic_symbols(clang("a.so", text, *flags)) for text in (LIBRARY.replace(old, new), LIBRARY))
    assert dynamic_differences(actual, expected) == ([f"dynamic symbols differ: {differing}"] if differing else [])


def test_a_reference_may_survive_unless_it_must_vanish_or_the_module_defines_it(clang):
    source = "int outside(void); static int own(void) { return 1; } int api(void) { return 0 ? outside() : own(); }"
    bitcode, reference = clang("a.bc", source, "-c", "-emit-llvm"), clang("reference.o", source, "-c", "-O2")
    survives = clang("survives.o", source.replace("0 ?", "own() ?"), "-c")
    assert object_differences(survives, reference, bitcode) == []
    assert "reference survives: outside" in object_differences(survives, reference, bitcode, ["outside"])[0]
    lost = clang("lost.o", source.replace("static int own(void) { return 1; }", "int own(void);"), "-c")
    assert object_differences(lost, reference, bitcode) == ["undefined symbol that the module defines: own"]


DROPPED = "int one(int x) { return 3 * x; } int two(int x) { return 5 * x + one(x); } int main(void) { return 0; }"


def linked_without_dead_code(clang, name, *flags):
    dropping = ("-ffunction-sections", "-nostdlib", "-fuse-ld=lld", "-Wl,--gc-sections,-emain")
    return clang(name, DROPPED, *dropping, *flags)


def without_strings(program):
    program.with_name("nothing").write_bytes(b"\0")
    command = [llvm_tool("llvm-objcopy"), "--update-section=.debug_str=nothing", program, "broken"]
    run(command, directory=program.parent)
    return program.with_name("broken")


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_dwarf_is_verified_after_the_linker_has_dropped_functions(clang, version):
    program = linked_without_dead_code(clang, "program", version, *(f"-Wl,{flag}" for flag in MARK_DROPPED_CODE))
    assert dwarf_errors(program) == []
    assert new_dwarf_errors(without_strings(program), program)


def test_an_error_in_the_references_dwarf_excuses_no_other_kind(clang):
    overlapping = linked_without_dead_code(clang, "overlapping", "-g")
    assert dwarf_errors(overlapping)
    assert new_dwarf_errors(overlapping, overlapping) == []
    assert new_dwarf_errors(without_strings(overlapping), overlapping)


@pytest.mark.parametrize(
    ("tags", "change", "is_found"),
    [
        ((), "__attribute__((retain, used)) int", True),
        (("-fsanitize=memtag-globals",), "__attribute__((retain, used)) int", False),
        (("-fsanitize=memtag-globals",), "_Thread_local int", True),
    ],
)
def test_tagged_globals_excuse_only_the_flag_that_retains_a_section(clang, tags, change, is_found):
    flags = ("--target=aarch64-linux-android34", "-march=armv8.5-a+memtag", "-fdata-sections", "-c", *tags)
    source = "int tagged = 1; int value = 2;"
    bitcode, reference = clang("a.bc", source, *flags, "-emit-llvm"), clang("reference.o", source, *flags)
    candidate = clang("candidate.o", source.replace("int value", f"{change} value"), *flags)
    assert any("value" in line for line in object_differences(candidate, reference, bitcode)) == is_found


def test_mcjit_is_given_the_object_under_test_as_it_is(clang):
    main = 'int printf(const char *, ...), api(void); int main(void) { printf("%d", api()); }'
    other = clang("other.o", main, "-fPIC", "-c")
    module = "int api(void) { return 7; }"
    sound = clang("sound.o", module, "-fPIC", "-c")
    assert printed_under("mcjit", [sound, other]) == "7"
    assert printed_under("mcjit", [clang("wrong.o", module.replace("7", "8"), "-fPIC", "-c"), other]) == "8"
    headers = (run([llvm_tool("llvm-readelf"), "-S", path]) for path in (sound, sound.with_suffix(".jit.o")))
    before, after = ([line.split()[-1] for line in text.splitlines() if " .text " in line] for text in headers)
    assert before == after == ["16"]
