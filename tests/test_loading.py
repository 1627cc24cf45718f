import numpy as np
import pytest

import abm
from abm.loading import import_named

SMALL = {"epochs": 2, "market": {"values": [10, 5, 2], "ctr": [[0.2, 0.1]] * 3}}
STRATEGY = "import abm\nclass Mine(abm.Strategy):\n    def bid(self, turn):\n        {}\n"
BELIEF = "import abm\nclass Mine(abm.Belief):\n    def form(self, published, evidence, truth):\n        {}\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scenario_in(folder, body, module="mine"):
    folder.mkdir(exist_ok=True)
    (folder / f"{module}.py").write_text(STRATEGY.format(body))
    (folder / "run.toml").write_text(
        f'epochs = 1\nmarket = {{values = [10], ctr = [[0.2]]}}\nadvertisers.strategy = "{module}:Mine"\n'
    )
    return folder / "run.toml"


def last_bid(scenario):
    return abm.run(scenario).advertisers.last_bid[0]


@pytest.mark.parametrize("module", ["mine", "random"])
def test_files_of_one_name_stay_apart(tmp_path, module):
    scenario_in(tmp_path, "return turn.values * 0", module)
    half = scenario_in(tmp_path / "a", "return turn.values / 2", module)
    fifth = scenario_in(tmp_path / "b", "return turn.values / 5", module)
    assert [last_bid(scenario) for scenario in (half, fifth, half, "run.toml")] == [5, 2, 5, 0]


def test_so_do_the_files_that_they_import(tmp_path):
    for name, share in (("a", 2), ("b", 5)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "shares.py").write_text(f"SHARE = {share}\n")
        (tmp_path / name / "mine.py").write_text("from shares import SHARE\n")
    assert [import_named(f"{name}/mine.py:SHARE") for name in "ab"] == [2, 5]


def test_an_edited_file_is_read_again(tmp_path):
    assert [last_bid(scenario_in(tmp_path, f"return turn.values / {share}")) for share in (2, 5)] == [5, 2]


def test_the_folder_does_not_decide_the_draws(tmp_path):
    body = "return self.rng.random(len(turn.values))"
    assert last_bid(scenario_in(tmp_path / "a", body)) == last_bid(scenario_in(tmp_path / "b", body))


def test_installed_modules_and_packages_in_the_working_folder(tmp_path):
    (tmp_path / "own_package").mkdir()
    (tmp_path / "own_package" / "inner.py").write_text("ANSWER = 42\n")
    assert import_named("own_package.inner:ANSWER") == 42
    assert import_named("numpy.linalg:norm") is np.linalg.norm


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot be loaded.*beside the scenario"),
        ("x = 1\nclass Mine(\n", r"SyntaxError.*mine.py, line 2"),
        ("import abm\n\n1 / 0\n", r"ZeroDivisionError.*mine.py, line 3"),
        ("import no_such_library\n", r"no_such_library.*mine.py, line 1"),
        ("class Mime: ...\n", "has no 'Mine'. Did you mean 'Mime'"),
        ("class Mine: ...\n", "subclass of abm.Strategy"),
        ("import abm\nclass Mine(abm.Strategy): ...\n", "lacks the method bid"),
        (STRATEGY.format("return turn.value"), r"AttributeError.*mine.py, line 4"),
        (STRATEGY.format("turn.values[:] = 0"), r"read-only.*mine.py, line 4"),
        (STRATEGY.format("return turn.values.reshape(7, 7).mean()"), r"ValueError.*mine.py, line 4"),
        (STRATEGY.format("pass"), "returned None"),
        (STRATEGY.format("return 1.0"), "returned a float"),
        (STRATEGY.format("return turn.ctr"), r"shape \(1, 2\) for 1 advertisers"),
        (STRATEGY.format("return turn.values.astype(str)"), "Return a NumPy array"),
        (STRATEGY.format("return -turn.values"), "the bid -"),
        (STRATEGY.format("return turn.values * float('nan')"), "the bid nan"),
        (STRATEGY.format("return turn.bids\n    def findings(self): return {'x': [1, 2]}"), "finding 'x'"),
        (STRATEGY.format("return turn.bids\n    def __init__(self): ..."), "TypeError"),
    ],
)
def test_a_faulty_strategy_is_explained(tmp_path, source, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(abm.InputError, match=f"advertisers.strategy.*{message}"):
        abm.run(SMALL, {"advertisers.strategy": "mine:Mine"})


@pytest.mark.parametrize(
    ("body", "message"),
    [("return truth * 100", "between 0 and 1"), ("pass", "shape"), ("return truht", r"NameError.*mine.py, line 4")],
)
def test_a_faulty_belief_is_explained(tmp_path, body, message):
    (tmp_path / "mine.py").write_text(BELIEF.format(body))
    with pytest.raises(abm.InputError, match=f"advertisers.information.*{message}"):
        abm.run(SMALL, {"advertisers.information": "mine:Mine"})


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(abm.InputError, match="Did you mean 'hedge'"):
        abm.run(SMALL, {"advertisers.strategy": "hedg"})
