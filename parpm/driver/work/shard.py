"""The jobs that see one shard."""

from pathlib import Path

from parpm.driver.jobs import Extract, Optimise, Optimised, Place, Prepared, Resume
from parpm.driver.work.machine import generate_code
from parpm.driver.work.workshop import Workshop
from parpm.llvm.module import open_module
from parpm.llvm.symbols import find_functions, hollow_out
from parpm.plan.steps import may_be_idle
from parpm.shards.boundary.assembly import reads_files
from parpm.shards.boundary.liveness import find_uses, remaining_size
from parpm.shards.extract.extraction import extract
from parpm.shards.extract.resume import resume
from parpm.shards.join.emit import emit_shard
from parpm.shards.join.real_positions import with_real_positions
from parpm.shards.text.grammar import unescape
from parpm.shards.text.instructions import all_assembly
from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, load_base
from parpm_workers import packing


def prepare_shard(job: Extract | Resume, shop: Workshop) -> Prepared:
    workspace, index = Workspace(Path(job.workspace)), job.shard
    base = load_base(workspace)
    kept = job.kept if isinstance(job, Resume) else base.decision["kept"][index]
    shard = (
        resume(workspace, index, job.stage, kept) if isinstance(job, Resume) else extract(workspace, index, job.stage)
    )
    shop.writes["text"].write_bytes(shard.text)
    originals = base.decision["original_names"] if job.wants_user_names else {}
    names = {n: originals[n] for n in (*base.layout["shards"][index]["members"], *shard.foreign) if n in originals}
    questions = base.decision["redirected"] if index == base.boundary.home else []
    debugging = (base.decision["types"]["needs_type_units"], base.positions is not None)
    return Prepared(kept, questions, names, shard.imports, shard.acyclic_imports, *debugging)


def optimise_shard(job: Optimise, shop: Workshop) -> Optimised:
    prepared, text = job.prepared, shop.reads["text"].read_bytes()
    target = job.target | {"flags": [*job.target["flags"], *["-generate-type-units"] * prepared.needs_type_units]}
    with open_module(text, target, shop.diagnostics, keep_names=job.keep_names) as module:
        runner = shop.runner(module, job.keep_names, job.aids)
        runner.carried, runner.user_names = job.carried, prepared.user_names
        imports, acyclic = (list(map(unescape, names)) for names in (prepared.imports, prepared.acyclic_imports))
        runner.run_on_shard(job.segments, imports, acyclic)
        module, reports = runner.module, runner.carried["reports"]
        if "object" in shop.writes:
            # A plugin's pass may have added the assembly.
            runner.cacheable &= not reads_files(all_assembly(module.text() if runner.plugins else text))
            code = generate_code(runner, job.segments, lambda: emit_shard(module, prepared.kept, prepared.questions))
            shop.writes["object"].write_bytes(code)
            return Optimised(0, reports)
        if may_be_idle(job.segments) and not runner.has_changed:
            Listing.scan(b"").save(shop.writes["listing"])
            return Optimised(0, reports)
        # Nothing reads these copies again, and they can outweigh the shard's own code.
        hollow_out(module, find_functions(module, imports))
        listing = Listing.scan(module.text())
    listing.save(shop.writes["listing"])
    if "uses" in shop.writes:
        packing.save(shop.writes["uses"], find_uses(listing))
    return Optimised(remaining_size(listing), reports)


def place_shard(job: Place, shop: Workshop) -> list[str]:
    workspace = Workspace(Path(job.workspace))
    if (positions := load_base(workspace).positions) is None:
        return job.messages
    if job.writes_object:
        code = with_real_positions(workspace.file(job.shard, "unplaced.o").read_bytes(), positions)
        workspace.file(job.shard, "o").write_bytes(code)
    return list(map(positions.in_message, job.messages))
