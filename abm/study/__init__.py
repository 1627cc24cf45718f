"""Whole studies: inputs, runs, comparisons, sweeps and results on disk."""
