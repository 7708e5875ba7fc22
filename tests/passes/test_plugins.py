"""Finding and loading plugins, and what the cache makes of them."""

import re
import sys
from dataclasses import dataclass, field

import pytest

from parpm.cache.store import Store
from parpm.plan.pass_options import from_element
from parpm.plan.syntax import Element
from parpm.plugin import FunctionPass
from parpm.support.errors import ParpmError

TAG = """
    class Tag(FunctionPass):
        at = Point.OPTIMISER_LAST

        def run(self, function, context):
            function.attributes["tag"] = WORD
    """


def tags(ir):
    return set(re.findall(r'"tag"="(\w+)"', ir))


def test_a_module_name_and_an_entry_point_load_plugins(lab, program):
    (lab.folder / "site/tools").mkdir(parents=True)
    (lab.folder / "site/tools-1.dist-info").mkdir()
    lab.write("site/tools/__init__.py", "")
    lab.plugin(TAG + "\n    from .words import WORD", "site/tools/tagging.py")
    lab.write("site/tools/words.py", "WORD = 'one'")

    def compiled(*flags):
        command = ("compile", program, "--emit", "ll", "-o", "-", *flags)
        return tags(lab.parpm(*command, env={"PYTHONPATH": str(lab.folder / "site")}).stdout)

    assert compiled() == set()
    assert compiled("--plugin", "tools.tagging") == {"one"}
    lab.write("site/tools-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tools\nVersion: 1\n")
    lab.write("site/tools-1.dist-info/entry_points.txt", "[parpm.plugins]\ntagging = tools.tagging\n")
    lab.write("site/tools/words.py", "WORD = 'two'")
    assert compiled() == {"two"}


@pytest.mark.parametrize("backend", ["thread", "process"])
def test_editing_a_module_that_a_plugin_imports_defeats_the_cache(lab, program, backend):
    plugin = lab.plugin(TAG + "\n    from words import WORD")
    for word, cached in (("one", False), ("one", True), ("two", False)):
        lab.write("words.py", f"WORD = {word!r}")
        result = lab.build(program, plugin, emit="ll", shard_size=120, store=Store(), backend=backend)
        assert (tags(result.output.decode()), result.stats["cache"]["result"]) == ({word}, cached)


@pytest.mark.parametrize(
    "body",
    [
        "cacheable = False\n        def run(self, function, context): log()",
        "def run(self, function, context): importlib.import_module(__package__ + '.hidden'); log()",
    ],
    ids=["opts out", "imports unseen code"],
)
def test_some_passes_run_every_time(lab, program, shard_size, body):
    log = lab.write("log", "")
    lab.write("hidden.py", "")
    source = f"""
    import importlib

    def log():
        with open({str(log)!r}, "a") as file:
            file.write("x")

    class Log(FunctionPass):
        {body}
    """
    for runs in (1, 2):
        lab.build(program, lab.plugin(source), passes="log", emit="bc", shard_size=shard_size, store=Store())
        assert log.read_text() == "x" * 9 * runs


READERS = {
    "a file": "Path(__file__).with_name('word').read_text()",
    "a file, when it is loaded": "AT_LOAD",
    "whether a file exists": "'two' if Path(__file__).with_name('two').exists() else 'one'",
    "a folder": "max(name for name in os.listdir(Path(__file__).parent) if name in ('one', 'two'))",
    "the environment": "os.environ['WORD']",
    "a program": "subprocess.check_output(['cat', Path(__file__).with_name('word')], text=True)",
    "an installed package": "__import__('installed.inner').inner.WORD",
}


@pytest.mark.parametrize("what", READERS)
def test_what_a_plugin_reads_is_never_stale(lab, program, what):
    package = lab.folder / "site-packages/installed"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    at_load = READERS["a file"] if "loaded" in what else None
    head = f"\n    import os, subprocess\n    from pathlib import Path\n    AT_LOAD = {at_load}"
    plugin = lab.plugin(head + TAG.replace("WORD", READERS[what]))
    for word in ("one", "two"):
        for name in ("word", word):
            lab.write(name, word)
        (package / "inner.py").write_text(f"WORD = {word!r}")
        env = {"WORD": word, "PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
        done = lab.parpm("compile", program, "--plugin", plugin, "--emit=ll", "-o-", "--shard-size=400", "-j1", env=env)
        assert tags(done.stdout) == {word} and "the result is not cached: a plugin" in done.stderr


def test_a_plugin_that_only_imports_from_the_standard_library_is_cached(lab, program):
    plugin = lab.plugin("\n    import colorsys, fractions, json, os, pathlib" + TAG.replace("WORD", "json.dumps(1)"))
    results = [lab.build(program, plugin, emit="ll", store=Store(), backend="process") for _ in range(2)]
    assert [result.stats["cache"]["result"] for result in results] == [False, True]


def test_a_reproducer_is_private(lab, program):
    with pytest.raises(ParpmError, match="parpm replay"):
        lab.build(program, lab.plugin(TAG))
    assert [path.stat().st_mode & 0o777 for path in lab.folder.glob("parpm-reproducer-*")] == [0o600]


def test_another_plugin_on_the_same_workers_does_not_defeat_the_cache(lab, program):
    first, second = (lab.plugin(TAG + f"\n    WORD = {word!r}", f"{word}.py") for word in ("one", "two"))
    for plugin in (first, second):
        lab.ir(program, plugin)
    results = [lab.build(program, first, emit="ll", store=Store()) for _ in range(2)]
    assert [result.stats["cache"]["result"] for result in results] == [False, True]


@pytest.mark.parametrize("name", ["words", "parpm_words"])
def test_unseen_code_is_noticed_after_the_plugin_is_edited(lab, program, monkeypatch, name):
    lab.write(f"{name}.py", "WORD = 'one'")
    monkeypatch.syspath_prepend(lab.folder)
    try:
        for edit in ("first", "second"):
            plugin = lab.plugin(TAG + f"\n    WORD = __import__('importlib').import_module({name!r}).WORD  # {edit}")
            results = [lab.build(program, plugin, emit="ll", store=Store()) for _ in range(2)]
            assert [result.stats["cache"]["result"] for result in results] == [False, False]
    finally:
        sys.modules.pop(name, None)


def test_a_plugin_imports_from_a_folder_without_an_init_file(lab, program):
    (lab.folder / "helpers").mkdir()
    lab.write("helpers/words.py", "WORD = 'one'")
    assert tags(lab.ir(program, lab.plugin(TAG + "\n    from helpers.words import WORD"))) == {"one"}


def test_importing_a_pass_to_name_it_does_not_attach_it(lab, program):
    tagging = lab.plugin(TAG + "\n    WORD = 'on'", "tagging.py")
    follower = lab.plugin(
        """
        from tagging import Tag

        class Follow(FunctionPass):
            at = Point.OPTIMISER_LAST
            after = (Tag,)

            def run(self, function, context):
                if function.name == "main":
                    context.print(function.attributes.get("tag"))
        """
    )
    assert lab.said(program, follower) == "None\n"
    assert lab.said(program, follower, tagging) == lab.said(program, follower, passes="tag,follow") == "on\n"


def test_plugins_in_two_folders_may_have_modules_of_one_name(lab, program):
    plugins = []
    for word in ("left", "right"):
        (lab.folder / word).mkdir()
        lab.write(f"{word}/words.py", f"WORD = {word!r}")
        source = f"import words\nclass {word}(ModulePass):\n  def run(self, module, context): context.print(words.WORD)"
        plugins.append(lab.plugin(source, f"{word}/plugin.py"))
    assert lab.said(program, *plugins, passes="right,left") == "right\nleft\n"


def test_an_attached_pass_that_cannot_run_is_mentioned(lab, program):
    result = lab.build(program, lab.examples / "insert_asm.py", passes="sroa", emit="bc")
    assert [message.partition(":")[0] for _, message in result.diagnostics] == ["insert-asm does not run"]


RUN = "\n  def run(self, unit, context): ...\n"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def broken(:", "plugin.py:3 is not valid Python"),
        ("import not_a_module_at_all", "ModuleNotFoundError: No module named 'not_a_module_at_all' (plugin.py:3)"),
        (
            f"class A(FunctionPass):{RUN}class B(FunctionPass):{RUN}  requires = (A,)",
            "the result of a module pass or of `finalise`",
        ),
        (f"class A(FunctionPass):{RUN}  requires = (CallGraph,)", "a module analysis"),
        (f"class A(FunctionPass):{RUN}  after = 'sroa'", "must be a tuple"),
        (f"class A(FunctionPass):{RUN}  at = 'last'", "must be a Point"),
        (f"class A(FunctionPass):{RUN}  size: int = 1", "must be a @dataclass(frozen=True)"),
        (f"@dataclass(frozen=True)\nclass A(FunctionPass):{RUN}  sizes: list = ()", "must be a bool, int"),
        (f"@dataclass(frozen=True)\nclass A(FunctionPass):{RUN}class B(A): size: int = 2", "must be a @dataclass"),
        (f"class A(FunctionPass):{RUN}class B(A): name = 'a'", "the name 'a' is used twice"),
        (f"class A(FunctionPass):{RUN}  name = 'a,b'", "cannot be called 'a,b'"),
        (f"class Licm(FunctionPass):{RUN}", "belongs to LLVM"),
        (f"class A(FunctionPass):{RUN}  def finalize(self): ...", "the hook is spelt `finalise`"),
        (f"class A(ModulePass):{RUN}  def finalise(self): ...", "a module pass does not have"),
        ("class A(FunctionPass): at = Point.EARLIEST", "has no `run` method"),
        ("class A(FunctionAnalysis):\n  def compute(self, f, a): ...\nA.requires = (A,)", "in a cycle: a -> a"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_faulty_plugin_is_refused(lab, program, source, complaint):
    with pytest.raises(ParpmError, match=re.escape(complaint)):
        lab.build(program, lab.plugin(source))


@pytest.mark.parametrize("name", ["missing.py", "missing_module", "libmissing.so", "libtext.so"])
def test_a_plugin_that_cannot_be_read_gets_one_line(lab, program, name):
    lab.write("libtext.so", "not a library")
    done = lab.parpm("compile", program, "--plugin", name, check=False)
    assert done.returncode == 1 and name in done.stderr and done.stderr.count("\n") == 1


def test_a_plain_compile_leaves_the_plugin_machinery_unloaded(lab, program):
    done = lab.parpm("compile", program, "--backend", "serial", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "parpm.passes.planner" in done.stderr
    assert not re.findall(r"parpm\.(?:plugin|llvm\.ir|passes\.(?:python|analyses))\b", done.stderr)


def test_an_option_whose_default_comes_from_a_factory_may_be_left_out():
    @dataclass(frozen=True)
    class Sized(FunctionPass):
        size: int = field(default_factory=lambda: 7)

    assert from_element(Sized, Element("sized")) == Sized(7)
