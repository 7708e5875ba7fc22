"""Names that the back end makes from a symbol's name, or calls by itself, are bound as in clang's object."""

import pytest

# The C that makes code generation call each routine, and a replacement that only counts.
LIBRARY_CALLS = {
    "memcpy": ("frames[N] = frames[N + 1]", "void *"),
    "memset": ("frames[N] = (struct frame){0}", "void *"),
    "__udivti3": ("wide[N] /= wide[N + 1]", "unsigned __int128"),
}


@pytest.mark.parametrize("routine", LIBRARY_CALLS)
def test_assembly_redirects_a_library_call_in_every_function(build, routine):
    statement, result = LIBRARY_CALLS[routine]
    unit = f"""
    __asm__(".set {routine}, intercept");
    struct frame {{ long pixels[900]; }} frames[5];
    unsigned __int128 wide[5] = {{9, 8, 7, 6, 5}};
    """
    unit += "".join(f"void step{n}(void) {{ {statement.replace('N', str(n))}; }}\n" for n in range(4))
    program = f"""
    #include <stdio.h>
    static int intercepted;
    {result} intercept(void) {{ intercepted++; return 0; }}
    void step0(void), step1(void), step2(void), step3(void);
    int main(void) {{ step0(); step1(); step2(); step3(); printf("%d\\n", intercepted); }}
    """
    build.assert_prints("4\n", build.objects("unit.c", unit), build.plain("main.c", program))


TWO_TEAMS = """
#include <stdio.h>
void home_scores(int), away_scores(int);
int home_total(void), away_total(void);
int main(void) {
  home_scores(2);
  away_scores(30);
  printf("%d %d\\n", home_total(), away_total());
}
"""


def assert_teams_stay_apart(build, objects_of, unit, expected):
    """Two files with the same statics export what clang's objects do, and link into one program."""
    main = build.plain("main.c", TWO_TEAMS)
    exports = []
    for home, away in zip(*(objects_of(f"{t}.c", unit.replace("TEAM", t)) for t in ("home", "away")), strict=True):
        exports.append([symbol for symbol in build.work.symbols(home) if symbol[1] != "LOCAL"])
        assert exports[-1] == exports[0], home.name
        build.assert_prints(expected, [home], away, main)


@pytest.mark.parametrize(("start", "expected"), [(100, "102 130\n"), (0, "2 30\n")], ids=["initialised", "zero"])
def test_a_static_thread_local_stays_local_with_emulated_tls(build, start, expected):
    unit = f"""
    static __thread int points = {start};
    void TEAM_scores(int more) {{ points += more; }}
    void TEAM_forfeits(void) {{ points /= 2; }}
    int TEAM_total(void) {{ return points; }}
    """
    assert_teams_stay_apart(build, lambda *source: build.launched(*source, "-femulated-tls"), unit, expected)


def test_the_type_hash_before_a_static_function_stays_local_with_kcfi(build):
    unit = """
    static int points;
    static __attribute__((noinline)) void award(int more) { points += more; }
    static void (*volatile referee)(int);
    void TEAM_scores(int more) { referee = award; referee(more); }
    void TEAM_appeals(void) { referee = award; award(-1); }
    int TEAM_total(void) { award(points); return points; }
    """
    assert_teams_stay_apart(build, lambda *source: build.objects(*source, "-fsanitize=kcfi"), unit, "4 60\n")
