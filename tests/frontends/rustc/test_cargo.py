"""Real cargo builds through the wrapper."""

import json
import os
import sys
from pathlib import Path

import pytest

from bench.support.objects import text_size

pytestmark = pytest.mark.system_tools

FAT = 'lto = "fat"\ncodegen-units = 1\n'
HELPER = """
pub struct Loud(pub &'static str);
impl Drop for Loud { fn drop(&mut self) { println!("dropped {}", self.0) } }
#[inline(never)] pub fn fail(n: usize) { let _loud = Loud("helper"); if n > 0 { panic!("at {n}") } }
#[inline(never)] pub fn sorted(text: &str) -> Vec<String> {
    let set: std::collections::BTreeSet<_> = text.split(' ').map(String::from).collect();
    set.into_iter().collect()
}
"""
MAIN = """
extern "C" { fn from_c() -> i32; }
#[used] #[link_section = ".init_array"] static EARLY: extern "C" fn() = { extern "C" fn f() { println!("early") } f };
fn main() {
    let unused = 0;
    let caught = std::panic::catch_unwind(|| helper::fail(std::env::args().count())).is_err();
    println!("{caught} {:?} {}", helper::sorted("b a b"), unsafe { from_c() });
}
"""
BUILD_SCRIPT = """fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo:rustc-link-lib=static=native");
}"""
PRINTED = 'early\ndropped helper\ntrue ["a", "b"] 7\n'


class Cargo:
    def __init__(self, work, launcher):
        self.work, self.launcher = work, launcher
        for folder in ("src", "helper/src"):
            (work.folder / folder).mkdir(parents=True)
        work.write("helper/Cargo.toml", '[package]\nname = "helper"\nversion = "0.1.0"\nedition = "2021"\n')
        work.write("helper/src/lib.rs", HELPER)

    def package(self, profile, file, source, more=""):
        head = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nhelper.path = "helper"\n'
        self.work.write("Cargo.toml", f"{head}{more}[profile.release]\n{profile}")
        self.work.write(f"src/{file}", source)

    def program(self, profile):
        self.package(profile, "main.rs", MAIN)
        self.work.write("build.rs", BUILD_SCRIPT)
        self.work.tool("clang", "-fPIC", "-c", self.work.write("native.c", "int from_c(void) { return 7; }"))
        self.work.run("ar", "rcs", "libnative.a", "native.o")

    def __call__(self, *words, env=None, **options):
        env = self.launcher.environment(env)
        return self.work.parpm("cargo", words[0], "--release", "--offline", *words[1:], env=env, **options)

    def split(self):
        """The crates that were, since the last call."""
        lines = (line for line in self.launcher.decisions() if " shards): " in line)
        return sorted(line.partition("--crate-name ")[2].split()[0] for line in lines)


@pytest.fixture
def cargo(work, launcher, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    # So that rustc's own library is used.
    monkeypatch.delenv("PARPM_LLVM")
    return Cargo(work, launcher)


def test_fat_lto_unwinds_stays_fresh_and_redoes_little(cargo, work):
    cargo.program(FAT + "debug = 1\n")
    built = cargo("build", "--message-format=json", env={"PARPM_MIN_SIZE": "0"})
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    assert cargo.split() == ["app"]
    assert [each["message"]["message"] for each in messages if "message" in each] == ["unused variable: `unused`"]
    done = work.run("target/release/app", env={"RUST_BACKTRACE": "1"})
    assert done.stdout == PRINTED
    assert "helper::fail" in done.stderr and "src/main.rs:6:" in done.stderr
    assert not list(work.folder.glob("target/release/deps/*.o"))
    cargo("build")
    assert cargo.launcher.decisions() == []
    (work.folder / "src/main.rs").touch()
    cargo("build")
    (decision,) = cargo.launcher.decisions()
    assert decision.startswith("plain rustc (rustc is faster with debug information)")


def test_an_edit_recompiles_few_shards_and_gives_the_bytes_of_a_cold_build(cargo, work):
    cargo.program(FAT)
    env, built = {"PARPM_STATS_JSON": str(work.folder / "stats"), "PARPM_SHARD_SIZE": "3000"}, []
    cargo("build", env=env)
    for cache in ("1", "0"):
        work.write("src/main.rs", MAIN.replace("b a b", "c a b"))
        assert cargo("run", env={**env, "PARPM_CACHE": cache}).stdout == PRINTED.replace('"b"', '"b", "c"')
        built.append(
            ((work.folder / "target/release/app").read_bytes(), json.loads((work.folder / "stats").read_text()))
        )
    counts = built[0][1]["cache"]
    assert built[0][0] == built[1][0] and counts["jobs"] > counts["hits"] > counts["jobs"] / 2


def test_a_large_final_crate_takes_the_same_route(cargo, work):
    cargo.program(FAT)
    sets = "".join(f"n += (0..k).map(|x| [x as u8; {size}]).collect::<Set<_>>().len();" for size in range(1, 5))
    body = f"type Set<T> = std::collections::BTreeSet<T>; let (k, mut n) = (std::env::args().count() * 30, 0); {sets}"
    work.write("src/main.rs", MAIN.replace("let unused = 0;", body + "assert_eq!(n, 120);"))
    assert cargo("run", env={"PARPM_STATS_JSON": "stats"}).stdout == PRINTED
    stages = {stage["name"]: stage["shards"] for stage in json.loads((work.folder / "stats").read_text())["stages"]}
    assert stages["inliner"] > 1 and list(stages)[:2] == ["early passes", "IPA on summaries"]


def test_a_growth_limit_keeps_a_function_with_one_call_out_of_line(cargo, work):
    steps = "".join(f"x = x.wrapping_mul({number * 2 + 3}) ^ x >> 7;" for number in range(100))
    main = 'fn main() { println!("{}", mix(std::env::args().count() - 1)) }'
    cargo.package("codegen-units = 1\n", "main.rs", f"fn mix(mut x: usize) -> usize {{ {steps} x }} {main}")
    env = {"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "20", "PARPM_JOBS": "1"}
    for limit, is_kept in (("100000", False), ("100", True)):
        (work.folder / "src/main.rs").touch()
        assert cargo("run", env={**env, "PARPM_GROWTH_LIMIT": limit}).stdout == "0\n"
        assert "app" in cargo.split()
        assert any("3app3mix" in name for *_, name in work.symbols("target/release/app")) == is_kept


def test_one_codegen_unit_without_lto_in_a_library_and_a_program(cargo, work):
    cargo.program("codegen-units = 1\nopt-level = 2\n")
    assert cargo("run", env={"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "20"}).stdout == PRINTED
    assert cargo.split() == ["app", "helper"]


@pytest.mark.parametrize(("kind", "file"), [("cdylib", "libapp.so"), ("staticlib", "libapp.a")])
def test_a_library_for_c_exports_what_rustcs_does(cargo, work, kind, file):
    source = '#[no_mangle] pub extern "C" fn count() -> usize { helper::sorted("b a b").len() }'
    cargo.package(FAT + 'panic = "abort"\n', "lib.rs", source, f'[lib]\ncrate-type = ["{kind}"]\n')
    cargo("build", env={"PARPM_EXACT": str(kind == "staticlib")})
    assert cargo.split() == ["app"]
    work.write("main.c", 'long count(void); int printf(const char *, ...); int main(void) { printf("%ld", count()); }')
    assert work.output_of("main.c", work.folder / "target/release" / file) == "2"
    if kind == "cdylib":
        assert work.tool("llvm-nm", "-DUj", f"target/release/{file}").stdout == "count\n"


def test_a_static_library_keeps_its_index(cargo, work):
    source = '#[no_mangle] pub extern "C" fn count() -> usize { helper::sorted("b a b").len() }'
    cargo.package("codegen-units = 1\n", "lib.rs", source, '[lib]\ncrate-type = ["staticlib"]\n')
    cargo("build", env={"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "4"})
    assert cargo.split() == ["app", "helper"]
    work.write("main.c", 'long count(void); int printf(const char *, ...); int main(void) { printf("%ld", count()); }')
    assert work.output_of("main.c", "target/release/libapp.a") == "2"


def test_crates_for_which_rustc_writes_no_bitcode_are_plain_rustcs(cargo, work):
    cargo.program("codegen-units = 1\n")
    work.write("helper/src/lib.rs", "#![no_builtins]" + HELPER)
    work.write("src/main.rs", "#![no_builtins]" + MAIN)
    assert cargo("run", env={"PARPM_MIN_SIZE": "0"}).stdout == PRINTED
    assert sum("no_builtins" in line for line in cargo.launcher.decisions()) == 2


def test_errors_are_rustcs(cargo, work):
    for source, message in (
        ("fn main() { missing }", "cannot find value"),
        ('fn main() { unsafe { std::arch::asm!("nonsense") } }', "src/main.rs:1"),
        ('extern "C" { fn nowhere(); } fn main() { unsafe { nowhere() } }', "nowhere"),
    ):
        cargo.package("codegen-units = 1\n", "main.rs", source)
        done = cargo("build", check=False, env={"PARPM_MIN_SIZE": "1"})
        assert done.returncode == 101 and message in done.stderr and "Traceback" not in done.stderr
        assert not list(work.folder.glob("target/release/app"))


def test_another_wrapper_and_a_configured_linker_still_run(cargo, work):
    cargo.program("codegen-units = 1\n")
    for name, program in (("other wrapper", ""), ("my-gcc", "cc")):
        work.write(name, f'#!/bin/sh\necho "{name} $*" >> "{work.folder}/calls"\nexec {program} "$@"\n').chmod(0o755)
    env = {"RUSTC_WRAPPER": "./other wrapper", "RUSTFLAGS": f"-Clinker={work.folder}/my-gcc", "PARPM_MIN_SIZE": "1"}
    assert cargo("run", env={**env, "PARPM_SHARD_SIZE": "20"}).stdout == PRINTED
    assert "app" in cargo.split()
    calls = (work.folder / "calls").read_text()
    assert "--crate-name build_script_build" in calls and "release/deps/app-" in calls and "plugin-opt" not in calls


# The standard library would be nearly all of the work.
SAYS_IF_WRAPPED = """#![no_std] #![no_main]
#[link(name = "c")] extern "C" { fn write(file: i32, text: *const u8, size: usize) -> isize; }
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[no_mangle] #[inline(never)] fn say(text: &str) { unsafe { write(1, text.as_ptr(), text.len()); } }
#[used] static KEPT: fn(&str) = say;
#[no_mangle] extern "C" fn main() -> i32 { say(if cfg!(wrapped) { "true" } else { "false" }); 0 }
"""


@pytest.mark.parametrize("named_in", ["RUSTC_WRAPPER", ".cargo/config.toml"])
def test_the_users_wrapper_applies_to_the_crates_that_parpm_takes(cargo, work, named_in):
    cargo.package(FAT + 'panic = "abort"\n', "main.rs", SAYS_IF_WRAPPED)
    work.write("wrap", '#!/bin/sh\nexec "$@" --cfg wrapped\n').chmod(0o755)
    (work.folder / ".cargo").mkdir()
    work.write(".cargo/config.toml", "" if named_in.isupper() else 'build.rustc-wrapper = "./wrap"')
    env = {"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "1", **({named_in: "./wrap"} if named_in.isupper() else {})}
    assert cargo("run", env=env).stdout == "true"
    assert cargo.split() == ["app"]


@pytest.mark.parametrize(
    ("plugin", "profile", "message"),
    [
        ("broken.py", FAT, "not today"),
        ("absent.py", "", "absent.py does not exist"),
        ("fine.py", FAT + 'debug = 1\nsplit-debuginfo = "packed"\n', "cannot apply the plugins"),
    ],
)
def test_a_plugin_that_cannot_do_its_work_fails_the_build(cargo, work, plugin, profile, message):
    cargo.package(profile, "main.rs", "fn main() {}")
    work.write("broken.py", "raise RuntimeError('not today')")
    work.write("fine.py", "")
    done = cargo("build", env={"PARPM_PLUGINS": plugin}, check=False)
    assert done.returncode == 101 and message in done.stderr
    assert not (work.folder / "target/release/app").exists()


@pytest.mark.parametrize("flag", ["-Ctarget-feature=+avx2,+bmi1", "-Ctarget-cpu=x86-64-v3 -Ctarget-feature=+avx2"])
def test_target_features_reach_the_standard_library(cargo, work, flag):
    source = '#[no_mangle] pub extern "C" fn count() -> usize { helper::sorted("b a b").len() }'
    cargo.package(FAT + 'panic = "abort"\n', "lib.rs", source, '[lib]\ncrate-type = ["cdylib"]\n')
    cargo("build", env={"RUSTFLAGS": flag})
    assert cargo.split() == ["app"]
    code = work.tool("llvm-objdump", "-d", "target/release/libapp.so").stdout
    assert "\tvmovups" in code and "\tmovups" not in code


def test_a_library_with_a_dot_in_its_name(cargo, work, launcher):
    flags = "--crate-name=helper --crate-type=lib --edition=2021 -O -Ccodegen-units=1 -Cembed-bitcode=no"
    env = launcher.environment({"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "20"})
    work.parpm("rustc", "rustc", "helper/src/lib.rs", *flags.split(), "-Cextra-filename=-1.2", env=env)
    assert launcher.was_split()
    work.write("main.rs", 'fn main() { print!("{:?}", helper::sorted("b a")) }')
    work.run("rustc", "main.rs", "--edition=2021", "--extern=helper=libhelper-1.2.rlib")
    assert work.run("./main").stdout == '["a", "b"]'


@pytest.mark.parametrize("level", "sz")
def test_a_program_that_is_optimised_for_size_is_as_small_as_rustcs(cargo, work, level):
    cargo.program(f'{FAT}opt-level = "{level}"\n')
    work.run("cargo", "build", "--release", "--offline", "--target-dir=plain")
    assert cargo("run").stdout == PRINTED
    assert cargo.split() == ["app"]
    assert text_size(work.folder / "target/release/app") < 1.02 * text_size(work.folder / "plain/release/app")


NO_PANIC = """struct Guard;
extern "C" { fn may_panic() -> !; }
impl Drop for Guard { fn drop(&mut self) { unsafe { may_panic() } } }
#[inline(never)] fn inner(data: &[u8]) -> u64 { %s }
#[inline(never)] fn outer(data: &[u8]) -> u64 { inner(data) + 1 }
#[inline(never)] fn proved(data: &[u8]) -> u64 {
    let guard = Guard; let sum = outer(data); std::mem::forget(guard); sum
}
fn main() { println!("{}", proved(std::hint::black_box(b"ab".as_slice()))); }
"""


def test_a_proof_that_nothing_panics_holds_across_shards_and_fails_in_rustcs_words(cargo, work):
    env = {"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "10"}
    cargo.package("codegen-units = 1\n", "main.rs", NO_PANIC % "data.iter().map(|each| *each as u64).sum()")
    assert cargo("run", env=env).stdout == "196\n"
    assert "app" in cargo.split()
    work.write("src/main.rs", NO_PANIC % "data[7] as u64")
    failed = cargo("build", env=env, check=False)
    assert failed.returncode == 101 and "may_panic" in failed.stderr
    assert "linking with `cc` failed" in failed.stderr and cargo.split() == []
