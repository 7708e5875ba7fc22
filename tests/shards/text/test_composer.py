"""A module that is cut into pieces and put together again is the module that LLVM started with."""

from hypothesis import given

import parpm
from parpm.shards.parts import write_part
from parpm.shards.text.composer import Composer
from parpm.shards.text.grammar import definitions
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import Naming
from tests.shards.text.modules import modules, printed, seeded


def composed(listing):
    composer = Composer(listing, for_shard=False)
    symbols = [composer.base.join(listing.piece(name)) for name in listing.symbols]
    composer.close()
    return composer.finish([*listing.settings, *definitions(listing.comdats.items())], symbols, {})


def without_file_names(text):
    return [line for line in text.split(b"\n") if not line.startswith((b"; ModuleID", b"source_filename"))]


@seeded(40)
@given(text=modules())
def test_composing_every_piece_gives_the_module(text):
    assert printed(composed(Listing.scan(text))) == text


@seeded(40)
@given(text=modules())
def test_naming_nodes_by_their_content_keeps_the_module(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "part"
    part = write_part(Listing.scan(text), Naming(nodes=True), path)
    assert printed(composed(Listing.load(path, part.index))) == text


def test_splitting_and_merging_gives_the_module(compiler):
    @seeded(40)
    @given(modules())
    def check(text):
        def compiled(shard_size):
            options = parpm.Options(passes="function(no-op-function)", emit="ll", shard_size=shard_size)
            return compiler.compile(text, options)

        whole, split = compiled(10**6), compiled(1)
        assert split.stats["shards"] > 1
        assert without_file_names(printed(split.output)) == without_file_names(printed(whole.output))
        # The target's data layout is all that a compile adds.
        assert [
            line for line in without_file_names(printed(split.output)) if not line.startswith(b"target data")
        ] == without_file_names(text)

    check()
