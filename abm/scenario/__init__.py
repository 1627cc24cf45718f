"""The keys of a scenario, with their defaults and checks."""
