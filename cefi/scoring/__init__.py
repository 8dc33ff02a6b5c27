"""Measures of answers against true labels, for `evaluate` and for the benchmark."""
