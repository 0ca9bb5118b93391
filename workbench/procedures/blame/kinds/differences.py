"""Every difference between two arms: in their texts, their settings and their fixtures."""

from dataclasses import replace
from pathlib import Path

from workbench.engine.specification import Specification
from workbench.evidence.blame.among_differences import AmongDifferences
from workbench.evidence.blame.suspicion import Mix
from workbench.procedures.blame.answer import SearchAnswer
from workbench.procedures.blame.parts.fixtures import FixtureDifference
from workbench.procedures.blame.parts.settings import SettingsDifference
from workbench.procedures.blame.parts.texts import (
    Difference,
    MessagesDifference,
    Turns,
    has_jinja_code,
    system_and_turns,
)
from workbench.procedures.blame.pieces import Grouping, Pieces, Question, mix_of
from workbench.scenario.model import Arm, Case
from workbench.scenario.settings import Settings

_LIMITS = ("max_turns", "max_run_usd")


class DifferencePieces(Pieces):
    """A mix is the baseline, with some pieces as the proposed arm has them."""

    search = AmongDifferences

    def __init__(self, question: Question, specification: Specification) -> None:
        super().__init__(question, specification)
        scenario, case, digests = self.scenario, self.case, specification.digests
        if len(scenario.arms) == 1:
            raise scenario.error(
                f"there is only one arm. Add {scenario.wording.second_arm}, or search the case's "
                "own text with `--input`."
            )
        arms = list(scenario.arms.values())
        self._old = arms[0]
        systems, turns = [arm.system for arm in arms], [_turns(arm, case) for arm in arms]
        # A chat's own system message stays where it is, unless the chats must be taken apart.
        self._rewords = turns[0] != turns[1]
        if self._rewords:
            parted = [system_and_turns(arm, case) for arm in arms]
            systems, turns = [system for system, _ in parted], [rest for _, rest in parted]
        self._refuse_jinja_code(systems, [each[-1]["content"] for each in turns])
        self._system = Difference(systems[0], systems[1])
        self._messages = MessagesDifference(*turns)
        before, after = map(self._comparable, arms)
        self._settings = SettingsDifference(before, after, digests)
        # A case's own fixture takes the place of both arms'.
        fixtures = [None if "fixture" in case.overrides else arm.settings.fixture for arm in arms]
        self._fixture = FixtureDifference(fixtures[0], fixtures[1], digests)
        parts = self._system, self._messages, self._settings, self._fixture
        self._grouping = Grouping([part.pieces for part in parts])
        self.listed = self._grouping.pieces

    @property
    def temporary(self) -> dict[Path, str]:
        return super().temporary | self._fixture.temporary

    def mixed(self, mix: Mix, case: Case) -> tuple[Arm, Case]:
        lines, messages, keys, files = self._grouping.by_part(mix)
        settings = self._settings.mixed(keys)
        idle = dict.fromkeys(_LIMITS if self._is_one_step(settings) else ())
        settings = settings.model_copy(update=idle | {"fixture": self._fixture.mixed(files)})
        arm = replace(self._old, settings=settings, system=self._system.prompt(lines))
        if self._rewords:
            worded = replace(case, prompt=None, turns=self._messages.mixed(messages))
            arm = replace(arm, rewordings={case.written_name: worded})
        return arm, case

    def described(self, found: SearchAnswer) -> SearchAnswer:
        if not found.trials or any(each.part != "system" for each in found.on_trial):
            return found
        mixes = mix_of(()), mix_of(found.trials[0].with_)
        return replace(found, prompts=[self.mixed(mix, self.case)[0].system for mix in mixes])

    def _comparable(self, arm: Arm) -> Settings:
        """Its settings, without differences that are no pieces of their own."""
        case, own = self.case, arm.settings
        arms = self.scenario.arms.values()
        used = {name for each in arms for name in each.names_used(case)} | {*case.names_in_graders}
        if case.graders_read_all_values:
            used |= own.vars.keys()
        # A mix may hold a line of either arm, so it needs the variables of both.
        either = {name: value for each in arms for name, value in each.settings.vars.items()}
        values = either | {x: own.vars[x] for x in own.vars if x in used and x not in case.vars}
        # Inline skills are lines of the system prompt.
        skills = own.skills if own.installs_skills else []
        keys: dict[str, object] = {"vars": values, "skills": skills}
        if self._is_one_step(own):  # A mix with a tool needs the limits that go with it.
            other = next(each for each in arms if each is not arm).settings
            keys |= {key: getattr(other, key) for key in _LIMITS}
        return own.model_copy(update=keys)

    def _is_one_step(self, settings: Settings) -> bool:
        converses = settings.tool or self.case.follow_ups
        return "tool" in settings.keys_read() and not converses

    def _refuse_jinja_code(self, *pairs: list[str]) -> None:
        for texts in (pair for pair in pairs if pair[0] != pair[1]):
            if any(map(has_jinja_code, self.scenario.arms.values(), texts)):
                raise self.scenario.error(
                    "blame mixes lines of the two arms' prompts, which would break their Jinja "
                    "code. Search on copies that hold only plain {{names}}."
                )


def _turns(arm: Arm, case: Case) -> Turns:
    return (*arm.worded(case).turns, *arm.prompt_turns(case))
