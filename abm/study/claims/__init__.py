"""Trials of every theorem of the k-swap paper, on drawn markets and worst-case errors."""
