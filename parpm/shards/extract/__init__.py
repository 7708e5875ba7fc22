"""A shard's text, from its members and the boundary's decisions."""
