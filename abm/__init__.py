"""Strategic bidding in sponsored search while the search engine explores.

The public names load on first use, so that importing `abm` and `kswap --help` stay instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abm.agents.beliefs import Belief as Belief
    from abm.agents.strategy import Strategy as Strategy
    from abm.agents.strategy import Turn as Turn
    from abm.errors import InputError as InputError
    from abm.exploration.pages import PagePlan as PagePlan
    from abm.exploration.policy import Policy as Policy
    from abm.exploration.policy import Proposal as Proposal
    from abm.exploration.policy import Situation as Situation
    from abm.model import SponsoredSearch as SponsoredSearch
    from abm.report import figures as figures
    from abm.report.page import write_report as write_report
    from abm.report.saving import save_figure as save_figure
    from abm.scenario.scenario import Scenario as Scenario
    from abm.study.audit import audit as audit
    from abm.study.compare import compare as compare
    from abm.study.fit import fit as fit
    from abm.study.models import models as models
    from abm.study.plan import plan as plan
    from abm.study.result import Result as Result
    from abm.study.run import run as run
    from abm.study.scenario_file import load_scenario as load_scenario
    from abm.study.storage.stored import load as load
    from abm.study.sweep import sweep as sweep
    from abm.study.template import init as init

_HOMES = {
    "Belief": "agents.beliefs",
    "InputError": "errors",
    "PagePlan": "exploration.pages",
    "Policy": "exploration.policy",
    "Proposal": "exploration.policy",
    "Result": "study.result",
    "Scenario": "scenario.scenario",
    "Situation": "exploration.policy",
    "SponsoredSearch": "model",
    "Strategy": "agents.strategy",
    "Turn": "agents.strategy",
    "audit": "study.audit",
    "compare": "study.compare",
    "fit": "study.fit",
    "init": "study.template",
    "load": "study.storage.stored",
    "load_scenario": "study.scenario_file",
    "models": "study.models",
    "plan": "study.plan",
    "run": "study.run",
    "save_figure": "report.saving",
    "sweep": "study.sweep",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("abm.report.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'abm' has no attribute {name!r}")
    return getattr(import_module(f"abm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "figures"])
