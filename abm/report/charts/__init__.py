"""The figures of a study, a topic to a module. `abm.figures` lists them."""
