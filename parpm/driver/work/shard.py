"""The jobs that see one shard."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from parpm.driver.jobs import Exporting, Extract, Extraction, Optimise, Optimised, Prepared
from parpm.driver.work.context import JobContext
from parpm.driver.work.machine import generate_code
from parpm.llvm.bodies import declare_only, drop_imports
from parpm.llvm.module import Module, open_module
from parpm.llvm.symbols import find_functions, keep, keep_nothing
from parpm.plan.steps import may_be_idle
from parpm.shards.boundary.assembly import reads_files
from parpm.shards.boundary.naming import reveal_constructors
from parpm.shards.boundary.uses import find_uses
from parpm.shards.boundary.views import View
from parpm.shards.dwarf.reader import index_debug_info
from parpm.shards.extract.extraction import extract
from parpm.shards.extract.ingredients import Ingredient, for_explaining, ingredients_of, key_of
from parpm.shards.extract.offers import make_exports
from parpm.shards.extract.recipe import Recipe, recipe_for
from parpm.shards.extract.supply import Supply, load_supply
from parpm.shards.ipa.final_attributes import add_attributes
from parpm.shards.join.emit import emit_shard
from parpm.shards.text.grammar import KEEP_LIST, has_label_address
from parpm.shards.text.instructions import all_assembly
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, kept_while_in_use
from parpm.support import typed_files
from parpm.support.fingerprints import digest
from parpm.support.ir_strings import unescape
from parpm_workers import packing


def extract_shard(job: Extract, context: JobContext) -> Extraction:
    workspace = Workspace(Path(job.workspace))
    supply = load_supply(workspace)
    recipe, ingredients = _chooser(workspace)(job.shard, job.wants_key)
    is_named = supply.base.decision["naming"].types
    key = key_of(ingredients) if job.wants_key and is_named else ""
    if "module" in context.writes:
        text, origins, follows_from_recipe = extract(supply, job.shard, recipe)
        context.writes["module"].write_bytes(text)
        if not is_named:
            packing.save(workspace.file(job.shard, "origins"), origins)
        if job.wants_key and not follows_from_recipe:
            key = digest([text])
    if "ingredients" in context.writes:
        typed_files.save(context.writes["ingredients"], for_explaining(supply, recipe, ingredients))
    exporters = {each.exporter for each in recipe.stand_ins if each.exporter is not None}
    return Extraction(_prepared(job, supply, recipe), key, sorted(exporters))


@kept_while_in_use
def _chooser(workspace: Workspace) -> Callable[[int, bool], tuple[Recipe, list[Ingredient]]]:
    """Remembers its last answer, since a shard that misses the cache is back at once for its text."""

    @lru_cache(1)
    def choose(shard: int, wants_key: bool) -> tuple[Recipe, list[Ingredient]]:
        recipe = recipe_for(supply := load_supply(workspace), shard)
        return recipe, ingredients_of(supply, recipe) if wants_key else []

    return choose


def _prepared(job: Extract, supply: Supply, recipe: Recipe) -> Prepared:
    base, decision, index, members = supply.base, supply.base.decision, job.shard, recipe.members
    originals = decision["original_names"] if job.wants_user_names else {}
    named = (*members, *(each.name for each in recipe.stand_ins)) if originals else ()
    views = {name: base.boundary.view(name) for name in members if base.boundary.view(name) in (View.HOT, View.FOLDING)}
    return Prepared(
        kept=decision["kept"][index],
        used=base.boundary.used_by(index, KEEP_LIST),
        questions=decision["redirected"] if index == base.boundary.home else [],
        user_names={name: originals[name] for name in named if name in originals},
        imports=recipe.imports,
        acyclic_imports=recipe.acyclic_imports,
        exporting=Exporting(decision["naming"], views) if index in supply.exporters else None,
        shows_constructors=base.layout["shows_constructors"] and index == base.boundary.home,
        reads_files=decision["assembly_reads_files"],
    )


def optimise_shard(job: Optimise, context: JobContext) -> Optimised:
    prepared, data = job.prepared, context.reads["module"].read_bytes()
    with open_module(data, job.target, context.diagnostics, keep_names=job.keep_names) as module:
        kept = job.resumption.kept if job.resumption else prepared.kept
        if job.resumption:
            drop_imports(module)
            keep(module, map(unescape, [*prepared.used, *kept]))
            add_attributes(module, job.resumption.attributes)
        if prepared.shows_constructors:
            reveal_constructors(module)
        runner = context.runner(module, job.keep_names, job.debug_options)
        runner.plugin_state, runner.user_names = job.plugin_state, prepared.user_names
        imports, acyclic = (list(map(unescape, names)) for names in (prepared.imports, prepared.acyclic_imports))
        runner.run_on_shard(job.groups, imports, acyclic)
        module, reports = runner.module, runner.plugin_state["reports"]
        if "object" in context.writes:
            # A plugin's pass may have added the assembly.
            if prepared.reads_files or runner.plugins:
                runner.cacheable &= not reads_files(all_assembly(module.text()))
            code = generate_code(runner, job.groups, lambda: emit_shard(module, kept, prepared.questions))
            context.writes["object"].write_bytes(code)
            if "dwarf" in context.writes:
                typed_files.save(context.writes["dwarf"], index_debug_info(code))
            return Optimised(0, reports)
        if "listing" in context.writes:
            is_idle = may_be_idle(job.groups) and not runner.has_changed
            Listing.scan(b"" if is_idle else module.text()).save(context.writes["listing"])
            return Optimised(0, reports)
        return Optimised(_leave_inliner(module, prepared, context, has_labels=has_label_address(data)), reports)


def _leave_inliner(module: Module, prepared: Prepared, context: JobContext, *, has_labels: bool) -> int:
    """Writes what the shard itself, late IPA and the shards that wait for it go on from. Returns its size."""
    imports = find_functions(module, map(unescape, prepared.imports))
    declare_only(module, [function for function in imports if not function.is_declaration])
    keep_nothing(module)
    size = module.instruction_count()
    context.writes["bitcode"].write_bytes(module.bitcode())
    typed_files.save(context.writes["uses"], find_uses(module))
    if exporting := prepared.exporting:
        exports, text = make_exports(module, prepared.kept, exporting.views, exporting.naming, has_labels=has_labels)
        text.save(context.writes["offered"])
        typed_files.save(context.writes["exports"], exports)
    return size
