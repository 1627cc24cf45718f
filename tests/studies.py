"""Small studies, and what it means for two results to be the same."""

import os
import subprocess
import sys
import time

import pandas as pd

SMALL = {"epochs": 3, "queries": 1000, "market": {"keywords": 6, "advertisers": 4, "slots": 2}}
GRID = {"exploration.intensity": [0, 1, 4], "advertisers.information": ["informed", "omniscient"]}
SWEEP = SMALL | {"sweep": GRID}

# Two shapes, so two blocks, with names that a careless reader would turn into numbers, gaps or formulas.
MARKET = """keyword,advertiser,value,ctr_1,ctr_2
007,NA,10,0.2,0.1
007,=1+1,5,0.2,0.1
007,"a, ""b"" c",2,0.2,0.1
café,1.50,4,0.3,0.1
café,[bold]x,3,0.2,0.1
"""

# A user's strategy that obeys files in the folder named by its module, so that a test can steer a worker.
STEERED = """
import os, signal, time
from pathlib import Path
import abm

class Steered(abm.Strategy):
    def bid(self, turn):
        folder = Path({folder!r})
        print("a stray print")
        (folder / f"pid-{{os.getpid()}}").touch()
        if self.settings.exploration.intensity == 4:
            if (folder / "refuse").exists():
                raise abm.InputError("intensity 4 is refused")
            if (folder / "die").exists():
                if (folder / "die").read_text() == "once":
                    (folder / "die").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            while (folder / "wait").exists():
                time.sleep(0.05)
        return turn.bids * self.rng.uniform(0.9, 1, len(turn.bids))
"""


def steered_sweep(folder):
    """A scenario file of three points, whose strategy lies beside it. The last point can be steered."""
    module = "steered_" + "".join(filter(str.isalnum, str(folder)))[-60:]
    (folder / f"{module}.py").write_text(STEERED.format(folder=str(folder)))
    (folder / "sweep.toml").write_text(
        f'epochs = 2\n[market]\nkeywords = 3\n[advertisers]\nstrategy = "{module}:Steered"\n'
        '[sweep]\n"exploration.intensity" = [0, 1, 4]\n'
    )
    return folder / "sweep.toml"


def simulating_processes(folder):
    """Other than this one."""
    return {int(file.name.removeprefix("pid-")) for file in folder.glob("pid-*")} - {os.getpid()}


def start_kswap(*arguments, **options):
    command = [sys.executable, "-m", "abm", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def assert_same(result, expected):
    assert result.tables == expected.tables
    for name in expected.tables:
        pd.testing.assert_frame_equal(result.table(name), expected.table(name), check_exact=True, obj=name)
    assert result.summary == expected.summary
    assert result.varied == expected.varied


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
