"""Each shard indexes its DWARF, and the join writes one compile unit for each of the input's."""
