"""What a run of each arm takes: its cost, tokens and time."""

from workbench.common.money import usd
from workbench.procedures.result import BatchResult
from workbench.scenario.keys.metrics import seconds
from workbench.store.batch_runs import Tally
from workbench.tui.snapshot import Usage


def arm_usage(result: BatchResult) -> tuple[Usage, ...]:
    """The means over all of a batch's cases. Cases that share their runs count them once."""
    cases = {case.design.input: case for case in result.cases}.values()
    tallies = {arm: Tally.of_all(x.arms[arm] for x in cases) for arm in result.batch.design.arms}
    ran = {result.true_arm(arm): x for arm, x in tallies.items() if x.outcomes.total()}
    return tuple(Usage(arm, _figures(x)) for arm, x in ran.items())


def _figures(tally: Tally) -> tuple[str, str, str]:
    """The cost, tokens and time of an average run. Tokens and time may be unknown, and empty."""
    cost, tokens, time = tally.cost_per_run, tally.mean_tokens, tally.mean_seconds
    return (
        f"{usd(cost)}/run" if cost else "free",
        "{:,.0f}→{:,.0f} tokens".format(*tokens) if tokens else "",
        "" if time is None else seconds(round(time, 3)),
    )
