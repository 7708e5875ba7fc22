"""Bad input gives one clear message and a non-zero exit, and leaves the old output alone."""

import os
import random
import resource

import pytest

from parpm.support.files import MAX_INPUT_SIZE

BACKENDS = ["process", "thread"]
USE_BEFORE_DEFINITION = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"


def refusal(work, *arguments, lines=1, **options):
    old = work.write("out.o", "old output")
    done = work.parpm("compile", "-o", "out.o", *arguments, check=False, **options)
    assert done.returncode == 1
    assert done.stderr.startswith("parpm: ")
    assert lines is None or done.stderr.count("\n") == lines
    assert "Traceback" not in done.stderr
    assert old.read_text() == "old output"
    return done.stderr


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("empty.bc", "", "empty.bc is empty"),
        ("hello.c", "#include <stdio.h>\nint main() {}\n", "looks like source code"),
        ("hello.ll", "int main() {}\n", "looks like source code"),
        ("typo.ll", "define void @f() {\n  rett void\n}\n", "typo.ll:2:3: not valid IR: expected instruction"),
        ("wrong.ll", USE_BEFORE_DEFINITION, "does not dominate all uses"),
        ("wide.ll", "define void @f() { ret void }".encode("utf-16"), "UTF-16"),
        ("far.ll", 'target triple = "pdp11-dec-unix"\n', "unknown target 'pdp11-dec-unix'"),
    ],
)
def test_bad_files(work, name, contents, cause):
    assert cause in refusal(work, work.write(name, contents).name)


def test_missing_file_and_folder(work):
    assert "cannot read absent.bc: No such file" in refusal(work, "absent.bc")
    assert "Is a directory" in refusal(work, ".")


def test_truncated_bitcode_and_objects(work, module):
    assert "damaged or truncated" in refusal(work, work.write("cut.bc", module.read_bytes()[:2000]))
    assert "is an object file" in refusal(work, work.compile(module, output="object.o")[0])


def test_bitcode_from_a_newer_llvm(work):
    text = work.write("m.ll", "define i32 @f(i32 %x) {\n  %y = mul i32 %x, %x\n  ret i32 %y\n}\n")
    work.tool("llvm-as", text, "-o", "m.bc")
    data = (work.folder / "m.bc").read_bytes()
    bits = int.from_bytes(data, "little")
    # The identification block spells "LLVM22" in six-bit characters.
    old, new = (sum(code << 6 * place for place, code in enumerate([37, 37, 47, 38, *v])) for v in ([54, 54], [61, 61]))
    place = next(shift for shift in range(400) if bits >> shift & (1 << 36) - 1 == old)
    newer = (bits ^ (old ^ new) << place).to_bytes(len(data), "little")
    assert "LLVM 99" in refusal(work, work.write("newer.bc", newer))


def test_bad_flags(work, module):
    assert "unknown target 'z80'" in refusal(work, module, "--target", "z80").replace("-unknown", "")
    assert "does not accept the option '-no-such-flag'" in refusal(work, module, "--llvm-arg=-no-such-flag")
    assert "shard size" in refusal(work, module, "--shard-size", "0")
    assert "number of workers" in refusal(work, module, "-j", "0")
    assert "PARPM_LLVM" in refusal(work, module, env={"PARPM_LLVM": str(work.folder)})


@pytest.mark.parametrize(
    ("output", "cause"), [("absent/out.o", "does not exist"), (".", "folder"), ("/dev/full", "No space")]
)
def test_unwritable_output(work, module, output, cause):
    message = refusal(work, module, "-o", output)
    assert f"cannot write {output}" in message
    assert cause in message


def test_an_input_over_the_limit_is_refused_unread(work):
    with (work.folder / "huge.bc").open("wb") as file:
        file.truncate(MAX_INPUT_SIZE + 1)
    capped = lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))  # noqa: E731
    assert "over the limit" in refusal(work, "huge.bc", preexec_fn=capped)


@pytest.mark.parametrize("limit", [20_000, 45_000])
def test_running_out_of_room_is_reported(work, module, limit):
    capped = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))  # noqa: E731
    assert "File too large" in refusal(work, module, "--shard-size", "300", "--no-cache", preexec_fn=capped)


@pytest.mark.parametrize("backend", BACKENDS)
def test_assembly_errors_come_once_each_in_order(work, backend):
    source = "".join(
        f'void f{n}(void) {{ __asm__("bogus{n}"); }}\nvoid g{n}(void) {{ __asm__("bogus{n}"); }}\n' for n in range(3)
    )
    module = work.bitcode(work.write("m.c", source))
    flags = [module, "--shard-size", "1", "--backend", backend]
    messages = {refusal(work, *flags, "-j", jobs, lines=None) for jobs in "13"}
    errors = [line for line in messages.pop().splitlines() if line.startswith("parpm: error")]
    assert not messages
    assert [line.rpartition(" ")[2] for line in errors] == ["'bogus0'", "'bogus1'", "'bogus2'"]


def test_warnings_come_once_and_do_not_fail(work):
    source = (
        'void bad(void) __attribute__((warning("think again")));\nvoid f(void) { bad(); }\nvoid g(void) { bad(); }\n'
    )
    done = work.parpm("compile", work.bitcode(work.write("m.c", source)), "--shard-size", "1", "--features=+nothing")
    assert done.stderr.count("think again") == done.stderr.count("'+nothing' is not a recognized feature") == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_fatal_error_in_llvm_is_a_message(work, backend):
    foreign = "define i32 @f() {\n  %id = call i32 @llvm.amdgcn.workitem.id.x()\n  ret i32 %id\n}\n"
    assert "Cannot select" in refusal(work, work.write("m.ll", foreign), "--backend", backend)


def test_damaged_bitcode_never_takes_the_command_down(work, module):
    pick, intact = random.Random(7), module.read_bytes()
    for number in range(40):
        data = bytearray(intact)
        for _ in range(pick.choice([1, 2, 20])):
            data[pick.randrange(4, len(data))] ^= 1 << pick.randrange(8)
        work.write(f"damaged{number}.bc", bytes(data))
    inputs = sorted(name for name in os.listdir(work.folder) if name.startswith("damaged"))
    done = work.parpm("compile", *inputs, "--out-dir", "objects", "--shard-size", "1000", check=False)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert all(name in done.stderr or (work.folder / "objects" / f"{name[:-3]}.o").exists() for name in inputs)
