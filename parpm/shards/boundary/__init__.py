"""For each symbol: what stays with it, what other shards may assume, and what its owner must keep."""
