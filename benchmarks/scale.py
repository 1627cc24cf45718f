"""Studies at scale, through the command: workers, memory, growth with size, and speed with all written."""

from plain_mesa import QUERIES, epochs_per_second
from timing import Cost, command_cost

SWEEP = "sweep.exploration.intensity=[0, 1, 2, 4]"


def cost(command: str, workers: int, keywords: int, epochs: int, *keys: str) -> Cost:
    keys = (f"market.keywords={keywords}", f"epochs={epochs}", f"queries={QUERIES}", *keys)
    return command_cost(command, f"--workers={workers}", *(f"--set={key}" for key in keys), one_core=workers == 1)


def measure(scale: float = 1) -> dict[str, float]:
    """`scale` multiplies every number of keywords."""
    few, some, many = (round(keywords * scale) for keywords in (10_000, 20_000, 100_000))
    cost("run", 1, 1, 1)  # compiles
    baseline, figures = epochs_per_second(), {}
    for level in ("informed", "omniscient"):
        seconds = cost("run", 1, some, 100, f"advertisers.information={level}").seconds
        figures[f"command, {level}, 20,000 keywords: times the baseline"] = some * 100 / seconds / baseline
    seconds = cost("run", 1, some // 10, 100).seconds
    figures["command, informed, 2,000 keywords: times the baseline"] = some // 10 * 100 / seconds / baseline

    small, large = (cost("run", 1, keywords, 20) for keywords in (few, many))
    figures["100,000 keywords for 20 epochs: peak MB"] = large.megabytes
    figures["ten times the keywords: times the time"] = large.seconds / small.seconds
    figures["ten times the keywords: times the memory"] = large.megabytes / small.megabytes

    one, two = (cost("sweep", workers, some, 100, SWEEP) for workers in (1, 2))
    figures["sweep on one worker: seconds"] = one.seconds
    figures["sweep on two workers: times as fast"] = one.seconds / two.seconds
    figures["sweep on two workers: peak MB a process"] = two.megabytes
    return figures
