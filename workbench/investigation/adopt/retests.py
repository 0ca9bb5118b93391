"""Keeps money from being spent on a change that the baseline already has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.text import one_line
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adoptions import fate_of, real_scenario, to_try_again
from workbench.investigation.scenarios import Current, Scenarios
from workbench.notebook.entries import Hypothesis, Notebook
from workbench.scenario.difference import added_lines
from workbench.scenario.fingerprint import Digests, arms_are_alike, fingerprint_of_arm
from workbench.scenario.model import Scenario


def checked_for_adoption(scenario: Scenario, hypothesis: Hypothesis, book: Notebook) -> Scenario:
    """Refuses an adopted hypothesis, and warns if an adoption has changed what it compares."""
    name = hypothesis.id
    if not (adoption := book.adoption_of.get(name)):
        _refuse_if_included(scenario, hypothesis, book)
        return with_undone(scenario, [hypothesis], book)
    digests, real = Digests(scenario), real_scenario(hypothesis, Scenarios(scenario.root))
    fate = fate_of(adoption, book, Current(scenario, digests.fingerprint(), digests.files()), real)
    if fingerprint_of_arm(scenario, BASELINE) == adoption.fingerprint:
        if real and fate.name in ("dropped", "edited"):
            since = "no longer has its change" if fate.name == "dropped" else "was edited since"
            cause = f"{name} was adopted, but {hypothesis.copied_from} {since}."
            raise InputError(cause, to_try_again(hypothesis))
        raise InputError(
            f"{name} is adopted, so its baseline already has the change and there is nothing to "
            "compare.",
            _to_check(scenario, hypothesis, " To try another change, add a hypothesis."),
        )
    if fate.name == "dropped" and PROPOSED not in scenario.arms:
        raise InputError(
            f"{name} was adopted, but the baseline no longer has its change, and "
            f"{hypothesis.scenario} has no proposed arm to test.",
            to_try_again(hypothesis),
        )
    if fate.name in ("dropped", "waiting"):
        return with_undone(scenario, [hypothesis], book)
    if PROPOSED not in scenario.arms:
        raise InputError(
            f"{name} was adopted, and {hypothesis.scenario} no longer has a proposed arm to test.",
            _to_check(scenario, hypothesis),
        )
    doubt = Doubt(
        "already_adopted",
        f"{name} was adopted, so its baseline may have the change already, and its proposed arm "
        "may have it twice. Check that the arms still differ as the claim says.",
    )
    return replace(scenario, doubts=(*scenario.doubts, doubt))


def with_undone(scenario: Scenario, hypotheses: Sequence[Hypothesis], book: Notebook) -> Scenario:
    """The scenario, with a doubt for each adopted change that a test of these would undo."""
    doubts = [doubt for each in hypotheses for doubt in _undone(scenario, each, book)]
    return replace(scenario, doubts=(*scenario.doubts, *doubts))


def _to_check(scenario: Scenario, hypothesis: Hypothesis, then: str = "") -> NextStep:
    file = hypothesis.copied_from or Current(scenario).baseline_file(hypothesis.scenario)
    return NextStep("measure", f"To check the baseline, {{do}}.{then}", file)


def _refuse_if_included(scenario: Scenario, hypothesis: Hypothesis, book: Notebook) -> None:
    with_it = [each for each in book.adoption if hypothesis.identity in each.included]
    if with_it and arms_are_alike(scenario):
        raise InputError(
            f"{hypothesis.id}'s change was adopted as part of {with_it[-1].subject}, so there is "
            "nothing to compare.",
            _to_check(scenario, hypothesis),
        )


def _undone(scenario: Scenario, hypothesis: Hypothesis, book: Notebook) -> Iterator[Doubt]:
    """A doubt for each adopted change that the baseline has and the proposed arm lacks."""
    if PROPOSED not in scenario.arms:
        return
    name = hypothesis.id
    old, new = (f"{arm.system}\n{arm.template or ''}" for arm in scenario.arms.values())
    for winner, adoption in {each.subject: each for each in book.adoption}.items():
        added = [line for line in added_lines(adoption.difference) if line and line in old]
        lacking = [line for line in added if line not in new]
        if hypothesis.place > adoption.place and lacking != added:
            lacking = []  # It was made from the adopted prompt, and means to change those lines.
        as_left = adoption.not_carried.get(hypothesis.identity)
        if lacking or (as_left and as_left == _proposed_digest(scenario)):
            quote = f" (“{one_line(lacking[0], 60)}”)" if lacking else ""
            yield Doubt(
                "adoption_undone",
                f"The baseline has {winner}'s adopted change{quote}, and {name}'s proposed arm "
                f"does not. So this tests {name} in place of {winner}. To test it on top, add "
                "that change to it.",
            )


def _proposed_digest(scenario: Scenario) -> str:
    # It brings all that rewrites scenarios, which few batches should wait for.
    from workbench.investigation.adopt.carrying import proposed_digest

    return proposed_digest(scenario)
