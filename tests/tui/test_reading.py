"""Reading runs, the ledger and the comparison."""

import shutil

import pytest

from workbench.investigation.state import read_investigation


@pytest.fixture
def long_reply(untested, project, server):
    server.answer = lambda _: "line\n" * 50 + "bad"
    project.run("measure", "s.toml", "--runs", "1")


async def test_runs_are_filtered_searched_and_paired(tested, opened):
    async with opened() as user:
        await user.press("o")
        await user.sees("B1/R1")
        await user.press("f")
        await user.sees("failed on bad")
        await user.press("end", "enter")
        await user.sees("B1 · bad", "baseline · fail", "found `bad`")
        assert "proposed good" not in user.screen
        body = user.app.screen.page.query_one(".body").content
        assert [body.plain[s.start : s.end] for s in body.spans if "underline" in s.style] == [
            "bad"
        ]
        await user.press("y")
        await user.until(lambda: user.app.clipboard.startswith("bad "))
        await user.press("equals_sign", "l")
        await user.sees("baseline · fail", "proposed · pass", "FIX", "Write.")
        await user.press("d")
        await user.sees("+ FIX")
        await user.press("escape", "escape", "f")
        await user.sees("every run")
        await user.press("enter", "slash", *"GOOD", "enter")
        await user.sees_no("baseline bad")
        await user.sees("proposed good")


async def test_n_visits_every_failure_in_turn(tested, project, opened):
    failed = [run for (run,) in project.rows("SELECT run FROM grade WHERE outcome = 'fail'")]
    async with opened() as user:
        await user.press("o")
        await user.sees("B1/R1")
        for run in sorted(failed, key=lambda run: run == 1):
            await user.press("n")
            await user.sees(f"B1/R{run} baseline · fail")


async def test_the_grades_of_a_long_reply_are_in_view(long_reply, opened):
    async with opened((80, 24)) as user:
        await user.press("o")
        await user.sees("found `bad`")


async def test_a_phrase_becomes_a_rule_and_the_stored_runs_are_regraded(
    tested, project, server, opened
):
    paid, before = len(server.received), (project.root / "s.toml").read_text()
    async with opened() as user:
        await user.press("o")
        await user.sees("B1/R1")
        await user.fills("p", "Pin B1/R1 to H1", "A typical one")
        await user.is_told("pinned")
        await user.fills("R", "New rule", "good")
        await user.sees("no-good regression", "Exploratory", "A typical one (run B1/R1)")
    assert len(server.received) == paid
    assert (project.root / "s.toml").read_text().startswith(before)
    assert read_investigation(project.root).notebook.note[0].quote.endswith(" 1")


async def test_the_ledger_the_comparison_and_the_report(tested, project, server, opened):
    project.write("other.toml", 'extends = "s.toml"')
    project.run("add", "A claim too long for a table, to its last word", "--scenario", "other.toml")
    async with opened((80, 24)) as user:
        await user.press("ctrl+p Ledger")
        await user.sees("Spend over time · s.toml", "cap $1.00", f"${server.billed:.2f}")
        await user.sees("unconfirmed", "left", "A claim too", "…")
        await user.press("escape", "c")
        await user.sees("$/1,000", "0/4 → 4/4", "A pass costs $0.01", "The fix helps")
        await user.press("j")
        await user.sees("to its last word")
        await user.press("enter", "ctrl+p Ledger")
        await user.sees("Spend over time · other.toml")
        await user.press("escape", "w")
        await user.sees("report.html")
        await user.press("enter")
        await user.is_told("Wrote")
    assert "The fix helps" in (project.root / "report.html").read_text()


async def test_the_finding_stays_when_the_store_is_deleted_under_a_reader(tested, project, opened):
    async with opened() as user:
        await user.press("o")
        await user.sees("B1/R1")
        shutil.rmtree(project.root / ".workbench")
        await user.press("j")
        await user.is_told("no longer stored")
        await user.press("escape")
        await user.sees("H1 supported", "clean target → better", "From the notebook")
    assert not (project.root / ".workbench").exists()


@pytest.mark.parametrize(
    ("key", "title", "late"),
    [("ctrl+p Ledger", "By hypothesis", "_update"), ("o", "B1/R1", "_load_list")],
)
async def test_a_timer_or_worker_that_outlives_its_widgets_does_no_harm(
    tested, opened, key, title, late
):
    async with opened() as user:
        await user.press(key)
        await user.sees(title)
        screen = user.app.screen
        await screen.remove_children()  # As when it closes.
        if worker := getattr(screen, late)():
            await worker.wait()
        await screen.dismiss()
        await user.sees("H1 supported")


@pytest.fixture
def measured_proposed(untested, project):
    project.run("measure", "s.toml", "--arm", "proposed", "--runs", "1")


async def test_a_measurement_of_the_proposed_arm_is_never_called_the_baseline(
    measured_proposed, opened
):
    async with opened() as user:
        await user.press("o")
        await user.sees("✓ R1 proposed")
        await user.press("asterisk")
        await user.sees("✓ B1/R1 proposed")
        await user.press("f")
        await user.sees("every run")
        assert "arm baseline" not in user.screen


@pytest.fixture
def failed_late(project, server):
    server.answer = lambda got: "bad" if got.number == 205 else f"good {got.number}"
    project.scenario("concurrency = 1")
    project.run("measure", "s.toml", "--runs", "210")


async def test_a_list_that_is_only_partly_read_does_not_say_that_nothing_failed(
    failed_late, opened
):
    async with opened() as user:
        await user.press("o")
        await user.sees("200 runs so far")
        await user.press("n")
        await user.is_told("None of the runs listed so far failed. Press f")


async def test_help_shows_keys_as_they_are_typed(tested, opened):
    async with opened() as user:
        await user.press("o", "question_mark")
        await user.sees("]     The next step", "[     The step before")
