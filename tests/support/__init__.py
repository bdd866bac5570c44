"""Helpers that the tests and the benchmarks share. `benches/support` is a symbolic link to this package."""
