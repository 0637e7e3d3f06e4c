"""Tilewright beside its peers. See docs/benchmarks.md."""
