"""Data sets and the benchmarks measured on them."""
