"""The keys of [engine] that only the bandit rules read."""

from pydantic import Field

from abm.scenario.table import Table


class BanditSettings(Table):
    payment: str = Field("per_click", description="For a bandit rule: its payment.")
