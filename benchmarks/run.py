"""Prints the benchmarks named on the command line, or all of them. Run it on an idle machine."""

import importlib
import sys

BENCHMARKS = ("core", "variants", "contexts", "planning", "bandits", "reading", "scale")

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        print(name)
        for label, figure in importlib.import_module(name).measure().items():
            print(f"  {label:<64}{figure:>12,.2f}", flush=True)
