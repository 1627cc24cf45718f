"""The k-swap paper's theorems: their bounds, their premises, and trials of each."""
