"""How a search is told: its culprits in place of cases, and in the app its suspects."""

from collections.abc import Iterator

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.common.text import one_line
from workbench.evidence.design import BASELINE, OUTCOMES, PROPOSED
from workbench.pages.parts import Heading, Paragraph, Part, Toned
from workbench.procedures.blame.answer import Outcomes, SearchAnswer, Suspect
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.presenting.as_json import Json
from workbench.procedures.presenting.panel import READ_THE_RUNS, TRY_A_FIX, Offers, Ranked
from workbench.procedures.presenting.presenter import Presenter
from workbench.procedures.sentences import EXPLORATORY, STOPPED
from workbench.steps.embeddings import after_which

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_OWN_KEYS = {
    "commit": ["commit"],
    "step": ["step"],
    "result": ["step", "tool"],
    "retrieval": ["step"],
}
_PLACES = {
    "system": "in the system prompt",
    "prompt": "in the input",
    "turn": "an earlier turn",
    "setting": "a setting",
    "fixture": "a file of the fixture",
}


class BlamePresenter(Presenter):
    result: BlameResult

    @property
    def subject(self) -> str:
        return self.batch.design.cases[0].name

    def parts(self) -> Iterator[Part]:
        batch, found, noun = self.batch, self.result.answer, self.result.wording.noun
        what = f"R{found.run} of {batch.file}" if found.run else batch.file
        yield Heading(f"{batch.name}  blame {what}, case {found.case}")
        yield from (Paragraph(_piece_lines(found, each, noun)) for each in found.culprits)
        yield Paragraph([*self._answer(), *self.footing()])

    def _answer(self) -> Iterator[Part]:
        found, wording = self.result.answer, self.result.wording
        yield Toned(self.result.headline(), "heading" if found.confirmed else "unclear")
        if 0 < len(found.culprits) < len(found.suspects):
            yield f"The other {wording.noun}s are not cleared: they may have some effect too."
        if found.confirmed and found.smallest and found.smallest.file:
            yield f"The smallest input is now a case in {found.smallest.file}."
        if self.batch.exploratory:
            yield Toned(EXPLORATORY, "unclear")
        if self.batch.hypothesis:
            yield f"It is {self.batch.hypothesis} in the notebook."

    def findings(self) -> Json:
        batch, found = self.batch, self.result.answer
        smallest = found.smallest if found.confirmed else None
        return {
            "case": found.case,
            "kind": found.kind,
            "run": f"R{found.run}" if found.run else None,
            "rule": found.rule,
            "confirmed": found.confirmed,
            "pieces": [_piece(each) for each in found.culprits],
            "effect": ("better" if found.helps else "worse") if found.confirmed else None,
            "relation": found.relation if found.confirmed else None,
            "confirmation": [
                {
                    "without": {"pieces": trial.without, **_counts(trial.outcomes[0])},
                    "with": {"pieces": trial.with_, **_counts(trial.outcomes[1])},
                }
                for trial in found.trials
                if found.confirmed
            ],
            "smallest": smallest
            and {
                "pieces": smallest.pieces,
                "text": smallest.text,
                "file": smallest.file,
                **_counts(smallest.outcomes),
            },
            "arms": dict(zip((BASELINE, PROPOSED), map(_counts, found.arms), strict=True)),
            "suspicion": [each.suspicion for each in found.suspects],
            "hypothesis": batch.hypothesis,
        }

    def doing(self) -> str:
        return self.result.wording.doing

    def headline(self) -> Toned:
        batch, wording = self.batch, self.result.wording
        if self.result.answer.confirmed:
            kept = f" It is {batch.hypothesis}." if batch.hypothesis else ""
            return Toned(wording.confirmation + kept, "supported")
        if batch.stop in STOPPED:
            return Toned(f"{STOPPED[batch.stop].capitalize()}, with no culprit yet", self.tone)
        return Toned(self.result.headline(), self.tone)

    def doubts_in_headline(self) -> list[Doubt]:
        return [] if self.batch.stop in STOPPED else self.result.doubts_in_headline()

    def remarks(self) -> list[Toned]:
        found, wording = self.result.answer, self.result.wording
        smallest = [Toned(wording.smallest)] if found.confirmed and found.smallest else []
        return [*(Toned(f"Fresh runs: {line}.") for line in wording.trial_lines()), *smallest]

    def ranking(self) -> list[Ranked]:
        suspects = self.result.answer.suspects
        # A result stands under the number of its step.
        return [Ranked(x.at_step, x.suspicion, _sign(x), x.change, x.text) for x in suspects]

    def offers(self) -> Offers:
        found = self.result.answer
        if found.text_to_save is not None:
            what = "input" if found.smallest else "prompt"
            return Offers(NextStep.to("save", f"save the {what}"), savable=True)
        return Offers(TRY_A_FIX if self.batch.hypothesis else READ_THE_RUNS)


def _sign(piece: Suspect) -> str:
    if piece.part == "commit":
        return f"{(piece.commit or '')[:7]:7} "
    if piece.part == "result":
        return f"{one_line(piece.tool or '', 30)} → "
    if piece.part == "retrieval":
        return "embedded "
    return "" if piece.part == "step" else f"{_SIGNS[piece.change]} "


def _piece_lines(found: SearchAnswer, piece: Suspect, noun: str) -> list[Toned]:
    heading = [f"{noun} {piece.number} of {len(found.suspects)}"]
    if found.kind == "steps":
        heading = [f"step {piece.at_step} of {found.suspects[-1].at_step}"]
    if piece.part == "retrieval":
        heading = [f"what was retrieved {after_which(piece.at_step)}, by embedding this text"]
    if piece.tool:
        heading.append(f"the result of `{one_line(piece.tool, 40)}`")
    if found.kind == "differences":
        heading.append(piece.change)
    if place := _PLACES.get(piece.part, piece.commit):
        heading.append(place)
    lines = [Toned(", ".join(heading), "quiet")]
    if found.kind != "differences":
        return lines + [Toned(f"  {line}") for line in piece.text.splitlines()]
    old = piece.text if piece.change == "removed" else piece.was or ""
    new = "" if piece.change == "removed" else piece.text
    lines += [Toned(f"- {line}", "removed") for line in old.splitlines()]
    return lines + [Toned(f"+ {line}", "added") for line in new.splitlines()]


def _piece(piece: Suspect) -> Json:
    values = {"number": piece.number, **vars(piece)}
    own = _OWN_KEYS.get(piece.part, [])
    return {k: v for k, v in values.items() if k in own or k not in ("commit", "step", "tool")}


def _counts(outcomes: Outcomes) -> dict[str, int]:
    return {each: outcomes.get(each, 0) for each in OUTCOMES if each != "error"}
