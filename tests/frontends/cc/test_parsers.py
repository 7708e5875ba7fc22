"""Seeded fuzzing of what reads a command line, with clang as the judge where it has a view."""

import random
from itertools import pairwise

import pytest

from parpm.frontends.cc.command import Compile
from parpm.frontends.cc.compiler_jobs import ask_driver, parse_jobs
from parpm.frontends.cc.source_size import reaches
from parpm.frontends.cc.translation import translate
from parpm.frontends.refusals import Refusal
from parpm.frontends.response_files import expand
from parpm.frontends.settings import Settings
from tests.frontends.harness import clang

AWKWARD = ["a", "b", " ", "\t", "\n", "\r\n", '"', "'", "\\", "$", "é", "#", "@", "-o", " warning: "]


@pytest.fixture(autouse=True)
def in_the_workbench(work, monkeypatch):
    work.write("a.c", "")
    monkeypatch.chdir(work.folder)


def noise(pick, length):
    return "".join(pick.choices(AWKWARD, k=length))


def test_any_text_in_an_argument_comes_back_from_the_driver():
    pick = random.Random(2)
    values = [f"X{noise(pick, 12)}" for _ in range(300)]
    listing = ask_driver([clang(), "-O2", "-c", "a.c", *(word for value in values for word in ("-D", value))])
    (job,) = listing.jobs
    assert [value for flag, value in pairwise(job) if flag == "-D"] == values
    assert (listing.diagnostics, translate(job).output) == (b"", "a.o")


def test_response_files_are_split_as_clang_splits_them(work):
    pick = random.Random(3)
    for _ in range(15):
        # Whatever words the noise breaks into, each starts with -DX and so reaches the listed job.
        pieces = [piece if piece.strip() else f"{piece.strip(chr(13))}-DX" for piece in pick.choices(AWKWARD, k=60)]
        work.write("inner", "-DX" + "".join(pieces).replace(" warning: ", ""))
        work.write("outer", "\ufeff@inner\r\n-DXlast")
        (job,) = ask_driver([clang(), "-c", "a.c", "@outer"]).jobs
        assert [f"-D{value}" for flag, value in pairwise(job) if flag == "-D"] == expand(["@outer"])


def test_a_response_file_that_names_itself_is_given_up_on(work):
    work.write("loop", "@loop @loop")
    with pytest.raises(Refusal, match="response file"):
        expand(["@loop"])


def test_an_unknown_flag_is_refused_wherever_it_stands():
    (job,) = ask_driver([clang(), "-O2", "-g", "-MD", "-march=native", "-c", "a.c"]).jobs
    starts = [
        index for index, word in enumerate(job) if index > 1 and word[0] == "-" and job[index - 1][:8] != "-target-"
    ]
    assert len(starts) > 20
    for index in starts:
        with pytest.raises(Refusal, match="-fbrand-new"):
            translate([*job[:index], "-fbrand-new", *job[index:]])


def test_damaged_jobs_are_translated_whole_or_refused():
    pick, outcomes = random.Random(4), set()
    (original,) = ask_driver([clang(), "-O2", "-g", "-mllvm", "-inline-threshold=9", "-c", "a.c"]).jobs
    for _ in range(3000):
        job = list(original)
        for _ in range(pick.randint(1, 3)):
            start = pick.randrange(len(job) + 1)
            job[start : start + pick.choice([0, 1, 1, 50])] = pick.choice(
                [[], [noise(pick, 2)], [pick.choice(original)]]
            )
        try:
            translation = translate(job)
        except Refusal:
            outcomes.add("refused")
            continue
        outcomes.add("translated")
        assert translation.options().level in "0123sz"
        assert (
            set(job) - {"-emit-obj", "-o", "a.o", translation.output} <= set(translation.front_end)
            or job.count("-o") > 1
        )
    assert outcomes == {"translated", "refused"}


def test_noise_is_never_taken_for_something_to_compile():
    pick = random.Random(5)
    for _ in range(2000):
        assert not parse_jobs(noise(pick, 40), failed=False).generates_code
        words = pick.choices(["-c", "-O2", "-I", "-iquote", "-o", "-x", "a.c", "", "@", ".", noise(pick, 3)], k=7)
        with pytest.raises(Refusal):
            Compile(["cc", *words], Settings()).triage()


def test_a_header_counts_only_if_it_is_a_library_of_code(work):
    work.write("declarations.h", "int f(void);\n" * 1000)
    work.write("library.h", "static int f(void) { return 1; }\n" * 400)
    for header, large in (("declarations.h", False), ("library.h", True)):
        work.write("a.c", f'#include "{header}"\n#include "a.c"\n#include "missing.c"\n#include "\0"')
        assert reaches("a.c", [], 10_000) is large
