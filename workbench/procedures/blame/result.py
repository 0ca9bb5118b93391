"""A search's result, and its words. Each kind of piece has a class for what it says differently."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from workbench.common.doubts import Doubt
from workbench.common.errors import Exit
from workbench.common.text import at_most, count, one_line, series
from workbench.evidence.figures import rate_ruled_out
from workbench.procedures.blame.answer import KindName, Outcomes, SearchAnswer, Suspect, Trial
from workbench.procedures.cases import CaseResult
from workbench.procedures.phrases import points, rate
from workbench.procedures.private_text import PrivateText
from workbench.procedures.result import BatchResult, Ruling
from workbench.steps.embeddings import after_which
from workbench.store.batch_runs import Tally

_VERBS = {"added": "adding", "removed": "removing", "changed": "rewording to"}
_A_LEAD = 0.5  # The least suspicion at which a piece that was not confirmed is mentioned.
_LOOK_HARDER = "Raise `runs` to look harder"
_TEXTS = {"system": "lines", "prompt": "lines", "turn": "turns"}
_A_BLOCK = 3  # An answer names at most two pieces.


def passed(outcomes: Outcomes) -> str:
    return rate(Tally(Counter(outcomes)))


def failed(outcomes: Outcomes) -> str:
    failures = outcomes.get("fail", 0)
    return f"{failures}/{failures + outcomes.get('pass', 0)}"


@dataclass(frozen=True)
class Wording:
    """The words for a search among two arms' differences. Other kinds override them."""

    found: SearchAnswer

    noun = "piece"
    ends = "the arms"
    end_names = ("baseline", "proposed")
    question = "Do the arms differ?"
    searching = "Running mixes of the two arms."

    @property
    def doing(self) -> str:
        """What a search that is still running is busy with."""
        if self.found.trials:
            numbers = [each.number for each in self.found.on_trial]
            return f"Confirming {self._numbered(numbers)} on fresh runs."
        if self.found.stage == "searching":
            return self.searching
        return f"{self.question} So far: {self._passes}."

    @property
    def confirmation(self) -> str:
        return f"Confirmed: {self.claim(self.found.culprits)}."

    @property
    def summary(self) -> str:
        if not self.found.case:
            return "No culprit is named: the search had not begun."
        if self.found.confirmed:
            return f"{self.confirmation} On fresh runs: {'; '.join(self.trial_lines())}."
        if not self.found.ending:
            return "No culprit is named: the search has not finished."
        return f"No culprit is named: {self._why_none()}."

    @property
    def smallest(self) -> str:
        assert self.found.smallest
        kept, outcomes = self.found.smallest.pieces, self.found.smallest.outcomes
        return (
            f"The smallest input keeps {len(kept):,} of {len(self.found.suspects):,} pieces, and "
            f"failed {failed(outcomes)} fresh runs."
        )

    def claim(self, pieces: Sequence[Suspect]) -> str:
        names = [self._named(piece) for piece in pieces]
        if len(names) == 1:
            return f"{names[0]} makes {self._effect}"
        if self.found.relation == "one_of":
            return f"{' or '.join(names)} makes {self._effect}. Nothing between them can be run"
        if self.found.relation == "either":
            return f"either {' or '.join(names)} is enough to make {self._effect}"
        return f"{' and '.join(names)} together make {self._effect}"

    def trial_lines(self) -> list[str]:
        return [self._trial(each) for each in self.found.trials]

    @property
    def _effect(self) -> str:
        return f"`{self.found.case}` {'pass' if self.found.helps else 'fail'} more often"

    @property
    def _passes(self) -> str:
        counts = map(passed, self.found.arms)
        return ", ".join(f"{name} {x}" for name, x in zip(self.end_names, counts, strict=True))

    def _named(self, piece: Suspect) -> str:
        text = one_line(piece.text, 60)
        verb = "changing" if piece.change == "changed" else _VERBS[piece.change]
        if piece.part == "setting":
            return f"{'removing' if piece.change == 'removed' else 'setting'} `{text}`"
        if piece.part == "fixture":
            return f"{verb} the file `{text}`"
        if piece.part == "turn":
            return f"{verb} the turn “{text}”"
        return f"{_VERBS[piece.change]} " + (f"“{text}”" if text else "space")

    def _numbered(self, numbers: list[int]) -> str:
        if len(numbers) == 1:
            return f"{self.noun} {numbers[0]}"
        return f"{self.noun}s {series(map(str, numbers))}"

    def _trial(self, trial: Trial) -> str:
        with_, without = (
            self._numbered(mix) if mix else "the baseline" for mix in (trial.with_, trial.without)
        )
        before, after = map(passed, trial.outcomes)
        return f"{after} passed with {with_}, {before} with {without}"

    def _why_none(self) -> str:
        found = self.found
        if found.ending == "identical":
            return "the arms do not differ, for their requests are the same"
        if found.ending == "same":
            return (
                f"{self.ends} do not differ by {points(found.min_effect)} or more ({self._passes})"
                + self._all_together()
            )
        if found.ending == "unclear":
            return f"{self.ends} do not clearly differ ({self._passes}). {_LOOK_HARDER}"
        return (
            f"no {self.noun} was confirmed. The effect may be small, or spread over many "
            f"{self.noun}s. {self._leads()}{self._to_go_on()}"
        )

    def _to_go_on(self) -> str:
        """More runs may never single out one piece of a block, since the others stand in for it."""
        alike = groupby(self.found.suspects, lambda each: (each.change, each.part))
        blocks = [list(x) for (change, part), x in alike if change != "changed" and part in _TEXTS]
        block = max(blocks, key=len, default=[])
        if self.found.kind != "differences" or len(block) < _A_BLOCK:
            return _LOOK_HARDER
        first, last = block[0], block[-1]
        return (
            f"Pieces {first.number} to {last.number} are all {first.change} {_TEXTS[first.part]}, "
            "which may matter only as a whole. Test them as one change, with `workbench add`"
        )

    def _leads(self) -> str:
        leads = [self._named(each) for each in self.found.suspects if each.suspicion >= _A_LEAD]
        return f"Most suspected, without proof: {' and '.join(leads[:3])}. " if leads else ""

    def _all_together(self) -> str:
        """The bound on the defect's rate, if the arm with every piece never failed."""
        outcomes, pieces = self.found.arms[1], len(self.found.suspects)
        if outcomes.keys() != {"pass"}:
            return ""
        what = f"All {pieces:,} {self.noun}s together" if pieces > 1 else f"The one {self.noun}"
        return f". {what} did not trigger the defect: {self._bound(outcomes)}"

    def _bound(self, clean: Outcomes) -> str:
        bound = at_most(rate_ruled_out(clean["pass"], self.found.alpha))
        return f"it was not seen in {count(clean['pass'], 'run')}, so its rate is under {bound}"


class OfInput(Wording):
    searching = "Running the input with parts cut out."

    @property
    def doing(self) -> str:
        if self.found.smallest:
            return "Measuring the smallest input on fresh runs."
        if self.found.stage == "comparing":
            return f"Does the whole input fail? So far: {failed(self.found.arms[1])}."
        return super().doing

    @property
    def summary(self) -> str:
        if not (self.found.confirmed and self.found.smallest):
            return super().summary
        return f"{super().summary} {self.smallest}"

    @property
    def _effect(self) -> str:
        rule = f"fail the rule `{self.found.rule}`" if self.found.rule else "give no signal"
        return f"`{self.found.case}` {rule} more often"

    def _named(self, piece: Suspect) -> str:
        text = one_line(piece.text, 60)
        if piece.part == "fixture":
            return f"the file `{text}`"
        return f"the turn “{text}”" if piece.part == "turn" else f"“{text}”"

    def _trial(self, trial: Trial) -> str:
        cut = sorted(set(trial.with_) - set(trial.without))
        before, after = map(failed, trial.outcomes)
        return f"{after} failed with {self._numbered(cut)}, {before} without"

    def _why_none(self) -> str:
        if self.found.ending == "not_seen":
            bound = self._bound(self.found.arms[1])
            return f"the whole input did not show the defect: {bound}. {_LOOK_HARDER}"
        if self.found.ending == "same":
            return (
                "the defect seems as common whichever part is cut. Look at the prompt or the model"
            )
        return super()._why_none()


class OfCommits(Wording):
    noun = "commit"
    ends = "the base and the head"
    end_names = ("base", "head")
    question = "Do the base and the head differ?"
    searching = "Running the commits between them."

    def _named(self, piece: Suspect) -> str:
        if not piece.commit:
            return "the change that is not yet committed"
        return f"commit {piece.commit[:7]} (“{one_line(piece.text, 60)}”)"

    def _trial(self, trial: Trial) -> str:
        before, after = map(passed, trial.outcomes)
        return f"{after} passed at that commit, {before} before it"

    def _why_none(self) -> str:
        if self.found.ending == "identical":
            return "the base and the head send the same requests"
        return super()._why_none()


class OfSteps(Wording):
    noun = "step"
    end_names = ("started afresh", "all replayed")
    question = "Does replaying the run bring its failure back?"
    searching = "Replaying from different steps."

    def _named(self, piece: Suspect) -> str:
        if piece.part == "retrieval":
            return f"the retrieval {after_which(piece.at_step)} of R{self.found.run}"
        result = f"the result of `{one_line(piece.tool, 40)}` at " if piece.tool else ""
        return f"{result}step {piece.at_step} of R{self.found.run}"

    def _numbered(self, numbers: list[int]) -> str:
        return " and ".join(self._named(self.found.suspects[number - 1]) for number in numbers)

    def _trial(self, trial: Trial) -> str:
        before, after = map(passed, trial.outcomes)
        last, first = (self.found.suspects[x] for x in (len(trial.with_) - 1, len(trial.without)))
        if last.follows_a_step:
            return f"{after} passed with that {last.part} replayed, {before} with a fresh one"
        return (
            f"{after} passed with step {last.at_step} replayed, {before} when live from step "
            f"{first.at_step}"
        )

    def _why_none(self) -> str:
        if self.found.ending not in ("same", "unclear"):
            return super()._why_none()
        afresh, replayed = (
            each.get("pass", 0) / max(sum(each.values()), 1) for each in self.found.arms
        )
        if afresh < 0.5:
            return (
                "no step is to blame, for the run usually fails when started afresh too "
                f"(passes: {self._passes}). The prompt or the input is to blame"
            )
        if replayed > 0.5:
            return (
                f"replaying every step does not bring the failure back (passes: {self._passes}). "
                "Look at what a replay does not repeat, such as what the tools do and the graders"
            )
        return f"replaying makes no clear difference (passes: {self._passes}). {_LOOK_HARDER}"


_WORDINGS: dict[KindName, type[Wording]] = {
    "differences": Wording,
    "input": OfInput,
    "commits": OfCommits,
    "steps": OfSteps,
}


def wording_of(found: SearchAnswer) -> Wording:
    return _WORDINGS[found.kind](found)


class BlameResult(BatchResult):
    @cached_property
    def answer(self) -> SearchAnswer:
        found = self.batch.read("details", SearchAnswer)
        return replace(found, ending=None) if self.conclusion.voided_by else found

    @property
    def wording(self) -> Wording:
        return wording_of(self.answer)

    def case_results(self) -> list[CaseResult]:
        """None: a search runs mixes of pieces, and gives its case no verdict."""
        return []

    def headline(self) -> str:
        if voiding := self.conclusion.voided_by:
            return f"No culprit is named: the search is void. {voiding[0].text}"
        return self.wording.summary

    def doubts_in_headline(self) -> list[Doubt]:
        return self.conclusion.voided_by[:1]

    @property
    def summary_to_commit(self) -> str:
        found = self.answer
        if found.kind != "input" or not any(case.group for case in self.batch.design.cases):
            return super().summary_to_commit
        # Its pieces are a row's text.
        outcome = "a culprit" if found.confirmed else "no culprit"
        said = f"A search of the input of `{found.case}` found {outcome}."
        return PrivateText(self.batch).text(said)

    def rule(self) -> Ruling:
        return Ruling(Exit.DONE if self.answer.confirmed else Exit.NO_ANSWER)
