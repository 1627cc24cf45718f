"""Exploration plans, their safety and their sampling."""
