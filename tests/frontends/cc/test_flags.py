"""No flag is lost: either the object is clang's own, byte for byte, or clang itself made it."""

import platform
import re
import shutil
from pathlib import Path

import pytest

from tests.frontends.harness import EVERY_FILE, SPLIT
from tests.programs import many_functions

pytestmark = pytest.mark.usefixtures("warm_workers")

DISTRIBUTION = (
    "-g -pipe -Wall -Werror=format-security -Wp,-D_FORTIFY_SOURCE=3 -fexceptions -fstack-protector-strong "
    "-fstack-clash-protection -fcf-protection -fasynchronous-unwind-tables -fno-omit-frame-pointer -fno-plt "
    "-ffile-prefix-map=/build=. -ffunction-sections -fdata-sections -ftrivial-auto-var-init=zero -fPIE -MD"
)
# Each row is one compile: flags that set the scene, then those under test. Leaving out any of the latter must show.
HONOURED = [
    ("", ["-O1", "-fPIC", "-fno-plt", "-fvisibility=hidden", "-fno-omit-frame-pointer", "-gline-tables-only"]),
    ("-g -O3", ["-gdwarf-4", "-fdebug-prefix-map=/=/elsewhere/", "-ffast-math", "-march=znver3", "-fno-inline"]),
    ("", ["-Os", "-fno-pic", "-mcmodel=large", "-fno-builtin", "-femulated-tls", "-fno-use-init-array"]),
    ("", ["-Oz", "@flags.rsp", "-fno-zero-initialized-in-bss", "-pg"]),
    ("-fno-pic", ["-Og", "-fPIE", "-fsanitize=undefined", "-fopenmp"]),
    ("", ["-march=skylake", "-g", "-ffunction-sections", "-fdata-sections"]),
    ("", ["-O3", "-fno-addrsig"]),
    ("-mcmodel=medium", ["-mlarge-data-threshold=16"]),
    ("--target=aarch64-linux-gnu", ["-mbranch-protection=standard", "-march=armv9-a"]),
    ("", ["-fstack-protector-strong", "-fstack-clash-protection", "-fcf-protection", "-D_FORTIFY_SOURCE=3"]),
    ("-mfma", ["-ffp-contract=fast", "-fno-unroll-loops", "-fno-slp-vectorize", "-mllvm -force-vector-width=2"]),
    ("-mfma", ["-ffp-contract=off", "-fno-vectorize", "-mllvm -inline-threshold=0", "-falign-loops=64"]),
    ("-fPIC", ["-mtls-dialect=gnu2", "-Wa,-mrelax-relocations=no", "-mbranches-within-32B-boundaries"]),
    ("", ["-fsanitize=address", "-g"]),
    ("-fsanitize=address", ["-fsanitize-recover=address", "-fno-sanitize-address-globals-dead-stripping", "-Os"]),
    ("", ["-fsanitize=thread"]),
    ("", ["-fprofile-generate", "-O3"]),
    ("-fprofile-generate -Os", ["-fprofile-update=atomic", "-fprofile-generate=a(b),c"]),
    ("-fprofile-instr-generate", ["-fcoverage-mapping", "-fprofile-instr-generate=counts.raw"]),
    (DISTRIBUTION, ["-frecord-gcc-switches", "-mrelax-all"]),
]
# The flags, a word from the reason, and what else the plain compiler leaves behind.
REFUSED = [
    ("-O0", "-O0", None),
    ("-m32", "i386", None),
    ("-fsanitize=memory", "-fsanitize=memory", None),
    ("-fcs-profile-generate", "-fprofile-instrument=csllvm", None),
    ("-O1 -mllvm -unroll-count=3", "-unroll-count", None),
    ("--coverage", "-coverage-notes-file", "probe.gcno"),
    ("-g -gsplit-dwarf -ffast-math", "DWARF", "probe.dwo"),
    ("-fstack-usage", "-stack-usage-file", "probe.su"),
    ("-Rpass-analysis=.*", "-Rpass", None),
    ("-flto", "-flto", None),
    ("-flto=thin", "-flto", None),
    ("-fveclib=libmvec", "-fveclib", None),
    ("-mllvm -hot-cold-split", "-hot-cold-split", None),
    ("-MJ entry.json", "-MJ", "entry.json"),
    ("@hidden.rsp", "-MJ", "entry.json"),
    ("-save-temps", "several steps", "probe.s"),
    ("--target=x86_64-pc-windows-msvc", "not known", None),
]


@pytest.fixture(autouse=True)
def probe(work):
    shutil.copy(Path(__file__).with_name("probe.c"), work.folder)
    work.write("flags.rsp", "'-ffunction-sections'\r\n")
    work.write("hidden.rsp", "-MJ entry.json")


def command(flags):
    return ["--target=x86_64-linux-gnu", "-O2", *flags.split(), "-c", "probe.c"]


def take_object(work):
    code = (work.folder / "probe.o").read_bytes()
    (work.folder / "probe.o").unlink()
    return code


def clangs_object(work, flags):
    work.tool("clang", *command(flags))
    return take_object(work)


def assert_honoured(work, launcher, flags):
    launcher.clang(*command(flags), env=EVERY_FILE)
    assert launcher.decision() == "compiled (in one piece)"
    ours, theirs = take_object(work), clangs_object(work, flags)
    assert ours == theirs
    return ours


@pytest.mark.parametrize(("scene", "flags"), HONOURED, ids=[" ".join(flags) for _, flags in HONOURED])
@pytest.mark.thorough
def test_honoured_flags_give_clangs_object(work, launcher, scene, flags):
    ours = assert_honoured(work, launcher, " ".join([scene, *flags]))
    for left_out in flags:
        others = [flag for flag in flags if flag != left_out]
        assert ours != clangs_object(work, " ".join([scene, *others])), left_out


def test_the_native_processor_is_honoured(work, launcher):
    target = f"--target={platform.machine()}-linux-gnu"
    assert assert_honoured(work, launcher, f"{target} -march=native") != clangs_object(work, target)


def test_the_stack_stays_non_executable(work, launcher):
    assert b".note.GNU-stack" in assert_honoured(work, launcher, "-Wa,--noexecstack")


@pytest.mark.parametrize(("flags", "reason", "side_file"), REFUSED, ids=[row[0] for row in REFUSED])
def test_any_other_flag_runs_the_plain_compiler(work, launcher, flags, reason, side_file):
    launcher.clang(*command(flags), env=EVERY_FILE)
    assert re.fullmatch(rf"plain compiler \(.*{reason}.*\)", launcher.decision())
    assert side_file is None or (work.folder / side_file).stat().st_size > 0
    assert take_object(work)


def make_profile(work):
    """A profile for `choose` in the text format, with the front end's hash and counters."""
    instrumented = work.tool("clang", *command("-fprofile-instr-generate -S -emit-llvm -O0 -o -")).stdout
    counters = int(re.search(r"@__profc_choose = .*?\[(\d+) x i64\]", instrumented)[1])
    function_hash = int(re.search(r"@__profd_choose = .*?\} \{ i64 -?\d+, i64 (-?\d+)", instrumented)[1]) % 2**64
    counts = [100_000, 0, 0, 0, 0, 0, 100_000, *[0] * counters][:counters]
    work.write("profile.txt", "\n".join(map(str, [":fe", "choose", function_hash, counters, *counts, ""])))
    work.tool("llvm-profdata", "merge", "profile.txt", "-o", "profile.data")


def test_a_front_end_profile_is_honoured(work, launcher):
    make_profile(work)
    assert assert_honoured(work, launcher, "-fprofile-use=profile.data") != clangs_object(work, "")


@pytest.mark.parametrize("flags", [DISTRIBUTION, "-O1 -fno-pic -femulated-tls", "-Os -g -gz -march=skylake", "-O3 -pg"])
@pytest.mark.usefixtures("own_workers")
def test_a_small_module_is_finished_from_its_bitcode_as_clang_would(work, launcher, flags):
    work.write("long.h", "")
    source = work.folder / "probe.c"
    source.write_text(f'#pragma message "read"\n{source.read_text()}/*{" " * 300_000}*/\n')
    ours = launcher.clang(*command(f"{flags} -H -include long.h"))
    assert launcher.decision() == "plain compiler (the module is small)"
    assert ours.stderr.count("[-W#pragma-messages]") == 1
    assert take_object(work) == clangs_object(work, f"{flags} -H -include long.h")


def test_compressed_debug_information_in_one_piece_is_clangs(work, launcher):
    launcher.clang(*command("-g -gz"), env=EVERY_FILE)
    assert take_object(work) == clangs_object(work, "-g -gz")


@pytest.mark.usefixtures("own_workers")
def test_a_distributions_flags_survive_splitting(work, launcher):
    flags = f"{DISTRIBUTION} -gz -grecord-gcc-switches -frecord-gcc-switches"
    launcher.clang(*command(flags), env=SPLIT)
    assert launcher.was_split()

    sections = work.tool("llvm-readelf", "--sections", "--notes", "--wide", "probe.o").stdout
    for name in (".text.choose", ".rodata.choose", ".bss.zero", ".tdata.thread_local_value", ".init_array"):
        assert f" {name} " in sections
    assert re.search(r"\.debug_info +PROGBITS( +\w+){4} +C ", sections)
    assert "IBT, SHSTK" in sections
    assert {"__stack_chk_fail", "__strcpy_chk"} <= set(work.tool("llvm-nm", "-u", "probe.o").stdout.split())
    debug_info = work.tool("llvm-dwarfdump", "probe.o").stdout
    assert "DW_TAG_call_site_parameter" in debug_info
    recorded = work.tool("llvm-readelf", "-p", ".GCC.command.line", "probe.o").stdout
    for text in (debug_info, recorded):
        assert "-fstack-clash-protection" in text
        assert "###" not in text


@pytest.mark.parametrize("flags", ["-fno-pic -no-pie -Os -g", "-fsanitize=undefined -fsanitize-trap=all"])
@pytest.mark.usefixtures("own_workers")
def test_a_split_program_behaves_like_clangs(work, launcher, flags):
    work.write("big.c", many_functions(6))
    launcher.clang("-O2", *flags.split(), "-c", "big.c", env=SPLIT)
    assert launcher.was_split()
    assert work.output_of("big.o", *flags.split()) == work.output_of("-O2", "big.c")
