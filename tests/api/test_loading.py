"""A result loads into the process, and behaves there as a shared library made from it does."""

import ctypes
import gc
import os
import re
import sys
import threading

import pytest

import parpm
from parpm import Options, ParpmError
from tests.workbench import Workbench

LIFE = r"""
#include <pthread.h>
#include <stdlib.h>
extern "C" void note(int);
struct Noisy { int n; Noisy(int n) : n(n) { note(n); } ~Noisy() { note(-n); } };
Noisy first(3), second(4);
__attribute__((constructor(1000))) static void late() { note(2); }
__attribute__((constructor(200))) static void early() { note(1); }
__attribute__((destructor(1000))) static void sooner() { note(-2); }
__attribute__((destructor(200))) static void last() { note(-1); }
__attribute__((destructor)) static void plain() { note(-9); }
extern "C" void use() { static Noisy lazy(5); atexit([] { note(-6); }); pthread_atfork([] { note(7); }, 0, 0); }
"""
USUAL = r"""
#include <math.h>
#include <stdio.h>
int counter = 40;
const short primes[4] = {2, 3, 5, 7};
extern int absent(void) __attribute__((weak));
__attribute__((visibility("hidden"), noinline)) int hidden(void) { return counter; }
int bump(int by) { counter += by; return hidden(); }
double wave(double x) { return cos(x) + cbrt(x); }
int print(char *to, long a) { return sprintf(to, "%ld", (long)(((__int128)a << 64) / (a + counter) >> 60)); }
int has_absent(void) { return absent != 0; }
int call(int (*back)(void)) { return back() + 1; }
int close(void) { return 9; }
__attribute__((used, section("listed"))) static int one = 1, two = 2;
extern int __start_listed[], __stop_listed[];
int listed(void) { int sum = 0; for (int *at = __start_listed; at < __stop_listed; at++) sum += *at; return sum; }
"""
THROWING = """
namespace std { [[noreturn]] void __throw_out_of_range(const char *); struct exception {
  virtual ~exception(); virtual const char *what() const noexcept; }; }
struct Guard { int &count; ~Guard() { count++; } };
[[gnu::noinline]] void fail(int how, int &count) {
  Guard guard{count};
  if (how) throw how;
  std::__throw_out_of_range("A");
}
extern "C" int caught(int how) {
  int count = 0;
  try { fail(how, count); } catch (int n) { return n + count; } catch (std::exception &e) { return *e.what() + count; }
  return -1;
}
"""
NEEDY = "int outer(int); extern int base; int both(int x) { return outer(x) + base; } int only(void) { return base; }"
Note = ctypes.CFUNCTYPE(None, ctypes.c_int)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("loading"))
    with parpm.Compiler(workers=1, cache=False) as compiler:

        def build(name, source, *flags, **options):
            module = work.bitcode(work.write(name, source), *flags)
            result = compiler.compile(module, Options(shard_size=1, **options))
            assert result.stats["shards"] > 1 or "emit" in options
            return result

        yield build


@pytest.fixture(scope="module")
def usual(build):
    return build("usual.c", USUAL, "-g")


@pytest.fixture(scope="module")
def throwing(build):
    return build("throwing.cpp", THROWING)


def is_executable(address):
    with open("/proc/self/maps") as maps:
        spans = re.findall(r"(?m)^(\w+)-(\w+) ..x", maps.read())
    return any(int(start, 16) <= address < int(end, 16) for start, end in spans)


def in_new_process(work, result, script):
    work.write("result.o", result.output)
    start = "import ctypes, parpm\nresult = parpm.Result(open('result.o', 'rb').read(), [], {}, {})\n"
    done = work.run(sys.executable, "-c", start + script)
    assert done.stderr == ""
    return done.stdout


def test_functions_and_variables_work_with_the_c_runtimes(usual):
    with usual.load() as library:
        assert isinstance(library, parpm.Library)
        counter = library.variable("counter", ctypes.c_int)
        assert library.bump(2) == counter.value == 42
        counter.value = 1
        assert library.bump(0) == 1
        assert list(library.variable("primes", ctypes.c_short * 4)) == [2, 3, 5, 7]
        library.wave.argtypes, library.wave.restype = [ctypes.c_double], ctypes.c_double
        assert library.wave(8) == pytest.approx(1.8544999662)
        text = ctypes.create_string_buffer(32)
        assert (library.print(text, ctypes.c_long(3)), text.value) == (2, b"12")
        assert (library.has_absent(), library.listed(), library["close"]()) == (0, 3, 9)


def test_two_libraries_with_the_same_names_are_apart(usual):
    with usual.load() as second:
        with usual.load() as first:
            assert (first.bump(1), second.bump(10)) == (41, 50)
        assert second.bump(1) == 51


def test_a_name_that_is_not_there_is_an_error(usual):
    with usual.load() as library:
        for name in ("nothing", "hidden", "one", "sprintf"):
            assert name not in library and not hasattr(library, name)
            with pytest.raises(ParpmError, match=f"has no symbol {name}"):
                library[name]
        with pytest.raises(ParpmError, match="counter is a variable"):
            library.counter()
        with pytest.raises(ParpmError, match="bump is a function"):
            library.variable("bump", ctypes.c_int)
        with pytest.raises(ParpmError, match="counter has 4 bytes"):
            library.variable("counter", ctypes.c_double)


def test_closing_frees_the_code_and_later_use_is_an_error(usual):
    with usual.load() as library:
        bump = library.bump
        address = ctypes.cast(bump, ctypes.c_void_p).value
        assert is_executable(address)
    assert not is_executable(address)
    for use in (lambda: bump(1), lambda: library.wave, lambda: library.variable("counter", ctypes.c_int)):
        with pytest.raises(ParpmError, match="its library is closed"):
            use()
    library.close()


def test_a_variable_keeps_its_memory_and_a_dropped_library_its_code(usual):
    with usual.load() as library:
        counter, address = library.variable("counter", ctypes.c_int), ctypes.cast(library.bump, ctypes.c_void_p).value
    assert counter.value == 40
    del counter
    assert not is_executable(address)
    address = ctypes.cast(usual.load().bump, ctypes.c_void_p).value
    gc.collect()
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(address)(1) == 41


def test_a_running_library_is_not_closed(usual):
    @ctypes.CFUNCTYPE(ctypes.c_int)
    def back():
        with pytest.raises(ParpmError, match="is running"):
            library.close()
        return 41

    with usual.load() as library:
        assert library.call(back) == 42


@pytest.mark.parametrize("flags", [(), ("-use-ctors",)])
def test_constructors_and_destructors_run_in_the_order_of_dlopen_and_dlclose(build, flags):
    notes = []
    with build("life.cpp", LIFE, llvm_args=flags).load(symbols={"note": Note(notes.append)}) as library:
        gc.collect()
        assert notes == [1, 2, 3, 4]
        library.use()
    assert notes == [1, 2, 3, 4, 5, -9, -6, -5, -4, -3, -2, -1]


def test_a_process_forks_after_a_close_and_ends_with_a_library_open(build, work):
    script = """import os
symbols = {"note": ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda n: print(n, end=" "))}
with result.load(symbols=symbols) as library:
    library.use()
os.fork() or os._exit(0)
result.load(symbols=symbols)
"""
    printed = in_new_process(work, build("life.cpp", LIFE), script)
    assert printed == "1 2 3 4 5 -9 -6 -5 -4 -3 -2 -1 1 2 3 4 -9 -4 -3 -2 -1 "


def test_exceptions_unwind_across_shards_and_from_the_cxx_library(throwing):
    for _ in range(2):
        with throwing.load() as library:
            assert (library.caught(10), library.caught(0)) == (11, ord("A") + 1)


@pytest.mark.parametrize("first", ["llvmlite", "parpm"])
def test_llvmlite_runs_its_own_llvm_in_the_same_process(throwing, work, first):
    steps = {
        "parpm": "library = result.load()",
        "llvmlite": """import llvmlite.binding as b
b.initialize_native_target(), b.initialize_native_asmprinter()
machine = b.Target.from_default_triple().create_target_machine()
engine = b.create_mcjit_compiler(b.parse_assembly("define i32 @caught() { ret i32 5 }"), machine)""",
    }
    use = "print(library.caught(1), ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address('caught'))())"
    assert in_new_process(work, throwing, "\n".join([steps.pop(first), *steps.values(), use])) == "2 5\n"


def test_symbols_come_from_the_caller_then_named_libraries_then_loaded_ones(build, work):
    result = build("needy.c", NEEDY)
    with pytest.raises(ParpmError, match=r"nothing defines base, outer\."):
        result.load()
    with pytest.raises(ParpmError, match=r"cannot open the library libnone\.so"):
        result.load(libraries=["libnone.so"])
    with pytest.raises(TypeError, match="outer must be an address"):
        result.load(symbols={"outer": print})
    work.tool(
        "clang", "-shared", "-fPIC", work.write("o.c", "int base = 100; int outer(int x) { return -x; }"), "-oo.so"
    )
    doubled = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda x: 2 * x)
    with result.load(symbols={"outer": doubled, "base": ctypes.c_int(7)}) as library:
        assert library.both(3) == 13
    script = """
print(result.load(libraries=["./o.so"], symbols={"base": ctypes.c_int(7)}).both(3), result.load().both(3))"""
    assert in_new_process(work, result, script) == "4 97\n"


def test_thread_local_variables_need_emulation_and_then_work(build, work):
    source = """extern "C" int puts(const char *);
    struct Count { int n = 5; ~Count() { puts("gone"); } }; thread_local Count count; static thread_local int calls;
    extern "C" int next() { return count.n++ + 100 * calls++; }
    extern "C" int peek() { return count.n; }"""
    with pytest.raises(ParpmError, match=r"thread-local variable \S+ .*-emulated-tls"):
        build("local.cpp", source).load()
    result, seen = build("local.cpp", source, llvm_args=("-emulated-tls",)), []
    with result.load() as library:
        for _ in range(2):
            thread = threading.Thread(target=lambda: seen.append((library.next(), library.next(), library.peek())))
            thread.start()
            thread.join()
    assert seen == [(5, 106, 7)] * 2
    # The main thread's destructor runs after the library is closed.
    assert in_new_process(work, result, "with result.load() as library: library.next()") == "gone\n"


def test_code_for_a_fixed_address_is_an_error_with_a_remedy(build, capfd):
    source = "int cells[9]; int *where(void) { return cells; } int at(long i) { return cells[i] + 1; }"
    with pytest.raises(ParpmError, match=r"out of range.*-fPIC"):
        build("fixed.c", source, "-fno-pic").load()
    assert capfd.readouterr().err == ""
    for flags, options in ((["-fPIE"], {}), (["-fno-pic"], {"relocation_model": "pic"})):
        with build("fixed.c", source, *flags, **options).load() as library:
            assert library.at(ctypes.c_long(2)) == 1


def test_an_indirect_function_is_an_error(build):
    source = """static int one(void) { return 1; } static void *pick(void) { return one; }
    int f(void) __attribute__((ifunc("pick"))); int g(int x) { return x * x; } int h(int x) { return -x; }"""
    with pytest.raises(ParpmError, match="cannot load f, an indirect function"):
        build("indirect.c", source).load()


def test_only_an_object_for_this_machine_loads():
    other = "aarch64" if os.uname().machine == "x86_64" else "x86_64"
    cases = [(Options(emit=emit), 'emit="obj"') for emit in ("ll", "bc")]
    triples = (f"{other}-linux-gnu", "i686-linux-gnu", "x86_64-apple-macos", "x86_64-pc-windows-msvc")
    cases += [(Options(triple=triple), "another target") for triple in triples]
    with parpm.Compiler(workers=1, cache=False) as compiler:
        for options, message in cases:
            with pytest.raises(ParpmError, match=message):
                compiler.compile(b"define i32 @one() { ret i32 1 }", options).load()


def test_results_from_the_daemon_and_the_cache_load(on_warm_workers):
    client = parpm.DaemonClient(on_warm_workers["PARPM_SOCKET"], start=False)
    results = [client.compile(b"define i32 @loaded() { ret i32 31 }") for _ in range(2)]
    assert [result.stats["cache"]["result"] for result in results] == [False, True]
    for result in results:
        with result.load() as library:
            assert library.loaded() == 31
