"""`ld.parpm`: lld, with parpm in place of its link-time optimiser."""
