"""Finds the functions whose addresses mean nothing, so that a linker may fold them into their twins."""

from parpm.shards.ipa.program import Program


def find_unused_addresses(program: Program) -> None:
    program.has_unused_address.update(program.only_called)
