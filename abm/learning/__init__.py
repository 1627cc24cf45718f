"""Estimates of click-through rates from counts."""
