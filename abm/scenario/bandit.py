"""The keys of [engine] that only the bandit rules read."""

from typing import Literal

from pydantic import Field

from abm.scenario.table import Table


class BanditSettings(Table):
    payment: Literal["per_click", "estimate", "pre_estimate", "realised"] | None = Field(
        None,
        description='Bandit rules: "per_click" (the default, where it exists), "estimate", "pre_estimate" '
        'or "realised".',
    )
    click_model: Literal["independent", "precedence"] = Field(
        "independent", description='Bandit rules: "precedence" makes a click in a slot one in all higher slots.'
    )
    simulated_games: int | None = Field(
        None,
        ge=100,
        le=1_000_000,
        description="Bandit rules: games that choose a bid, and as many that measure it. Left out: by size.",
    )
    max_minutes: float = Field(
        10, gt=0, description="Bandit rules: a run that would take longer on one core is refused."
    )
