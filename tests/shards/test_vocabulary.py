"""The allow-lists cover the LLVM in use, and whatever they lack takes the safe way and is named."""

import ctypes
import re

import pytest

from parpm.llvm.capi import library
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.shards import vocabulary


def header(name):
    return (find_toolchain().prefix / "include/llvm" / name).read_text()


def test_every_attribute_has_a_rule():
    names = re.findall(r"^ATTRIBUTE_(?:ENUM|STRBOOL|COMPLEXSTR)\(\w+, *([\w-]+)\)", header("IR/Attributes.inc"), re.M)
    assert len(names) > 100
    assert [name for name in names if not vocabulary.ATTRIBUTES.entry(name.encode())] == []


def test_every_fixed_kind_of_metadata_has_a_rule():
    names = re.findall(r'LLVM_FIXED_MD_KIND\(MD_\w+,\s*"([^"]+)"', header("IR/FixedMetadataKinds.def"))
    assert len(names) > 40
    assert [name for name in names if name.encode() not in vocabulary.METADATA] == []


def test_every_linkage_has_a_rule():
    names = set(re.findall(r"^ +([A-Z]\w+)Linkage\b.*///<", header("IR/GlobalValue.h"), re.M))
    printed = {name.decode().replace("_", "") or "external" for name in vocabulary.LINKAGES}
    # Only a declaration can be extern_weak, and every shard has a declaration as it is.
    assert {name.lower().removesuffix("any") for name in names} == {*printed, "externalweak"}


def test_every_intrinsic_has_a_rule():
    count = int(re.search(r"num_intrinsics = (\d+)", header("IR/IntrinsicEnums.inc"))[1])
    base_name = library()["_ZN4llvm9Intrinsic11getBaseNameEj"]
    base_name.restype = ctypes.c_char_p
    assert count > 10_000
    assert [name for name in map(base_name, range(1, count)) if not vocabulary.intrinsic(name)] == []


def module(first="", second="", rest=""):
    """It exits with 0. `odd` and its two callers must share a shard once `odd` has something unknown."""
    return f"""
        define i32 @odd(i32 %x) noinline {first} {{
          %y = add i32 %x, 1 {second}
          ret i32 %y
        }}
        define i32 @caller(i32 %x) noinline {{
          %y = call i32 @odd(i32 %x)
          %z = call i32 @bystander(i32 %y)
          ret i32 %z
        }}
        define i32 @bystander(i32 %x) noinline {{
          %y = sub i32 %x, 3
          ret i32 %y
        }}
        define i32 @main(i32 %count) {{
          %x = call i32 @odd(i32 %count)
          %y = call i32 @caller(i32 %x)
          ret i32 %y
        }}
        {rest}
    """


def compile_and_run(work, text):
    flags = ("-o", "m.o", "--shard-size", "1", "--stats-json", "stats.json")
    said = work.parpm("compile", work.write("m.ll", text), *flags).stderr
    assert work.output_of("m.o") == ""
    return said, int(re.search(r'"shards": (\d+)', (work.folder / "stats.json").read_text())[1])


@pytest.mark.usefixtures("warm_workers")
def test_what_is_known_is_split_in_silence(work):
    assert compile_and_run(work, module('"frame-pointer"="all"', ', !annotation !{!"a"}')) == ("", 4)


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (module(first='"made-up"="1"'), "attribute made-up"),
        (module(first="!made.up !{}"), "metadata !made.up"),
        (module(second=", !made.up !{}"), "metadata !made.up"),
    ],
    ids=["attribute", "function-metadata", "instruction-metadata"],
)
@pytest.mark.usefixtures("warm_workers")
def test_the_users_of_something_unknown_stay_together(work, text, what):
    notice = f"parpm: note: parpm does not know the {what}, so all that uses it stays in one shard\n"
    assert compile_and_run(work, text) == (notice, 2)


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ('!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"made up", i32 1}', "does not know the module flag made up"),
        ("!made.up = !{}", "does not know the metadata !made.up"),
        ("@llvm.made.up = global i8 0", "does not know the variable llvm.made.up"),
        ('module asm ".cv_func_id 1"', "assembler directive .cv_"),
        ('module asm ".macro m d; .\\\\d .debug_frame; .endm; m cfi_sections"', "directive .cfi_sections"),
        ('module asm ".weakref other, main"', "directive .weakref"),
        ('@x = global i8 0, partition "other"', "property partition"),
    ],
    ids=["flag", "metadata", "variable", "directive", "directive-from-a-macro", "weakref", "partition"],
)
@pytest.mark.usefixtures("warm_workers")
def test_what_concerns_the_whole_module_keeps_it_whole(work, rest, reason):
    said, shards = compile_and_run(work, module(rest=rest))
    assert shards == 1
    assert said.startswith("parpm: note: compiling on one core: ") and reason in said and said.count("\n") == 1
