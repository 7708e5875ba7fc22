"""Generate programs from a seed, mixing the constructs that make a module hard to split."""
