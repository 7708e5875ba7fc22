"""Makes clang's object and then parpm's split objects from one source, so that a test holds them to one standard."""

import re

import parpm
from tests.frontends.harness import Launcher

X86 = 'target triple = "x86_64-pc-linux-gnu"\n'
FEW_SIZES = (1, 8, 24)
# For faults that need two particular functions in one shard and a third in another.
MANY_SIZES = (1, 4, 8, 10, 12, 16, 22, 26, 30, 45)


def with_bystanders(name, text):
    """Add two unrelated functions, so that the module splits even if all the rest must stay together.

    They are weak, so that two such modules link into one program.
    """
    for function in ("bystander_a", "bystander_b"):
        if name.endswith(".ll"):
            stores = "".join(f"  store volatile i32 {number}, ptr %port\n" for number in range(50))
            text += f"\ndefine weak void @{function}(ptr %port) {{\n{stores}  ret void\n}}\n"
        else:
            stores = " ".join(f"*port = {number};" for number in range(50))
            text += f"\n__attribute__((weak)) void {function}(volatile int *port) {{ {stores} }}\n"
    return text


class Build:
    """In a failure, `NAME.clang.o` means that the test is wrong, and `NAME.size8.o` gives the shard size."""

    def __init__(self, work, compiler, on_warm_workers):
        self.work, self.compiler, self.on_warm_workers = work, compiler, on_warm_workers

    def source(self, name, text):
        return self.work.write(name, with_bystanders(name, text))

    def module(self, name, text, *flags, bystanders=True):
        source = self.source(name, text) if bystanders else self.work.write(name, text)
        return source if name.endswith(".ll") else self.work.bitcode(source, *flags)

    def plain(self, name, text, *flags):
        """An object that parpm has no part in."""
        return self._with_clang(self.work.write(name, text), flags)

    def objects(self, name, text, *flags, sizes=FEW_SIZES, level="2", bystanders=True, **options):
        """Yield clang's object, and then parpm's at each shard size. The flags go to clang and to the front end."""
        flags = (f"-O{level}", *flags)
        module = self.module(name, text, *flags, bystanders=bystanders)
        yield self._with_clang(self.work.folder / name, flags)
        for size in sizes:
            result = self.compiler.compile(module, parpm.Options(level=level, shard_size=size, **options))
            assert result.stats["shards"] > 1, f"not split at size {size}: {result.diagnostics}"
            yield self.work.write(f"{name}.size{size}.o", result.output)

    def launched(self, name, text, *flags, sizes=(1, 24)):
        """The same through the launcher, for flags that the IR does not record."""
        source, launcher = self.source(name, text), Launcher(self.work)
        yield self._with_clang(source, flags)
        for size in sizes:
            output = self.work.folder / f"{name}.size{size}.o"
            settings = {"MIN_SIZE": "0", "SHARD_SIZE": str(size), "CACHE": "0", "CONFIG": ""}
            environment = {f"PARPM_{key}": value for key, value in settings.items()} | self.on_warm_workers
            launcher.clang("-O2", "-fPIC", *flags, "-c", source, "-o", output, env=environment)
            decision = launcher.decision()
            assert re.fullmatch(r"compiled \(\d+ shards\)", decision), f"not split at size {size}: {decision}"
            yield output

    def assert_prints(self, expected, objects, *link):
        for path in objects:
            printed = self.work.output_of(path, *link)
            assert printed == expected, f"{path.name} prints {printed!r}, not {expected!r}"

    def readelf(self, path, *flags):
        return self.work.tool("llvm-readelf", "--wide", *flags, path).stdout

    def undefined(self, path):
        return set(self.work.tool("llvm-nm", "--undefined-only", "-j", path).stdout.split())

    def sections_of_symbols(self, path):
        rows = (line.split("|") for line in self.work.tool("llvm-nm", "--format=sysv", path).stdout.splitlines())
        return {row[0].strip(): row[6].strip() for row in rows if len(row) == 7}

    def _with_clang(self, source, flags):
        output = self.work.folder / f"{source.name}.clang.o"
        self.work.tool("clang", "-O2", "-fPIC", *flags, "-c", source, "-o", output)
        return output
