"""Takes a run from another batch of the same race, in place of paying for it again."""

import asyncio

from workbench.engine.resources import Slot
from workbench.engine.spender import Abandoned, Spender
from workbench.evidence.design import Design
from workbench.store import batches, runs
from workbench.store.database import Store
from workbench.store.runs import State

_POLL_S = 0.01
# A copy is graded, or retried, by its own batch.
_STATE_OF_A_COPY: dict[State, State] = {"graded": "replied", "retried": "failed"}


async def copy_when_ended(store: Store, spender: Spender, copy: int, origin: int) -> State:
    """Waits for the origin, and fills in the copy. Raises Abandoned if the origin was lost."""
    state: State = "lost"
    try:
        state = await _ended(store, spender, origin)
    finally:
        with store.writing(durable=False):
            if state == "lost":
                runs.update(store, copy, state=state)
            else:
                runs.fill_in(store, copy, origin, state)
    if state == "lost":
        raise Abandoned
    return state


def copy_grades(store: Store, batch: int, copy: int, slot: Slot, design: Design) -> bool:
    """Gives the copy its origin's grades, so no judge is paid twice. Returns whether it could."""
    assert slot.origin
    wanted = {(case.name, case.graders) for case in design.cases}
    newest = {grade.case: grade for grade in runs.grades(store, slot.origin)}
    grades = [newest.get(case.verdict_name) for case in slot.cases]
    usable = [x for x in grades if x and (x.case, x.graders) in wanted and x.outcome != "error"]
    if len(usable) < len(grades):
        return False
    with store.writing(durable=False):
        runs.add_grades(store, batch, copy, usable)
    return True


async def _ended(store: Store, spender: Spender, origin: int) -> State:
    """The state for a copy, once the origin is graded or will get no further."""
    while True:
        batch, state = runs.state_of(store, origin)
        if state not in ("running", "replied"):
            return _STATE_OF_A_COPY.get(state, state)
        # Two batches that are both stopping must not wait for each other's grades.
        if (state == "replied" and spender.stopping) or not batches.is_alive(store, batch):
            return "replied" if state == "replied" else "lost"
        await asyncio.sleep(_POLL_S)
