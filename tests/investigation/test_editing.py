"""What the app's forms write in a person's scenario."""

import codecs

import pytest

from tests.support.project import NO_BAD
from tests.support.server import PRICE
from workbench.common.errors import InputError
from workbench.investigation.authoring.answers import GRADERS, NO_RULE, CaseAnswers, add_grader_to
from workbench.investigation.authoring.branching import branches_from
from workbench.investigation.authoring.first_scenario import ArmAnswers, first_scenario
from workbench.investigation.planning import plan_settings
from workbench.scenario.loading.load import load_scenario

PAID = f"budget_usd = 9\nmax_tokens = 20\n{PRICE}"
AGENT = f"""
runner = "command"
command = "true"
budget_usd = 1
[gateway]
model = "m"
base_url = "http://127.0.0.1:9/v1"
{PRICE}
{NO_BAD}
"""


def change(file, **typed):
    scenario = load_scenario(file)
    settings = plan_settings.settings_of(scenario, for_verdict=True)
    labels = [each.label.replace(" ", "_") for each in settings]
    assert set(typed) <= set(labels)
    values = [typed.get(label, each.value) for label, each in zip(labels, settings, strict=True)]
    return plan_settings.save(scenario, settings, values)


def test_settings_keep_a_files_comments_mark_and_line_ends(project):
    file = project.scenario(f"runs = 5  # Enough.\n{PAID}", fix=True)
    file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
    before = file.read_bytes()
    change(file, runs="7")
    assert file.read_bytes() == before.replace(b"runs = 5", b"runs = 7")


def test_a_refused_setting_leaves_every_file_as_it_was(project):
    base = project.scenario(PAID, NO_BAD + "min_effect = 0.4", fix=True)
    child = project.write("child.toml", 'extends = "s.toml"\n')
    before = base.read_text(), child.read_text()
    with pytest.raises(InputError, match="runs"):
        change(child, runs="0", min_effect_of_clean="0.2")
    assert (base.read_text(), child.read_text()) == before
    assert change(child, min_effect_of_clean="0.2").cases[0].min_effect == 0.2


def test_arms_on_two_models_each_have_their_own_price(project):
    file = project.scenario(f'{PAID}\n[proposed]\nmodel = "small"')
    arms = change(file, price_of_proposed="1, 2").arms
    assert arms["proposed"].settings.price.output == 2 != arms["baseline"].settings.price.output


def test_a_gateways_keys_go_under_the_gateway(project):
    project.write("notebook.toml", "")
    parent = change(project.write("s.toml", AGENT), max_tokens="9")
    assert parent.arms["baseline"].settings.gateway.max_tokens == 9
    kinds = branches_from(parent)
    added = (
        kinds["wording"].write("kinder", "Be brief.", "Be kind."),
        kinds["model"].write("n", "n"),
    )
    kinder, other = (
        load_scenario(project.root / each.scenario).arms["proposed"].settings for each in added
    )
    assert (kinder.gateway.replace[0].new, other.gateway.model) == ("Be kind.", "n")


def test_a_branch_to_a_cheaper_model_claims_no_worse(project, server):
    project.write("notebook.toml", "")
    kinds = branches_from(load_scenario(project.scenario(PAID)))
    kinds["cheaper model"].write("Small is enough", "small", "1, 2", "40%")
    summary = project.json("test", "H1").json["summary"]
    assert "no worse" in summary.lower() and "40 points" in summary


@pytest.mark.parametrize(
    "graders", ["graders = [{ contains = 'a' }]", "[[case.graders]]\ncontains = 'a'", ""]
)
@pytest.mark.parametrize("choice", GRADERS)
def test_every_grader_on_offer_is_added_to_any_layout(project, graders, choice):
    file = project.scenario(PAID, f'[[case]]\nname = "c"\nprompt = "Go."\n{graders}\n{NO_BAD}')
    add_grader_to(load_scenario(file), "c", choice, "" if choice == "is JSON" else "12")
    assert [len(case.graders) for case in load_scenario(file).cases] == [2 if graders else 1, 1]


def test_a_cheaper_model_is_not_given_a_fix_that_the_baseline_lacks(project):
    project.write("notebook.toml", "")
    kinds = branches_from(load_scenario(project.scenario(PAID, fix=True)))
    with pytest.raises(InputError, match="Adopt it first"):
        kinds["cheaper model"].write("Small is enough", "small", "1, 2", "40%")
    (project.root / "base.md").write_text("You write.\n\nFIX\n")
    (project.root / "fix.md").write_text("")
    kinds = branches_from(load_scenario(project.root / "s.toml"))
    assert kinds["cheaper model"].write("Small is enough", "small", "1, 2", "40%").id == "H1"


@pytest.mark.parametrize(
    "typed", [{"price": "0,25"}, {"price": "1,000"}, {"runs": "1,5"}, {"max_tokens": "20,00"}]
)
def test_a_comma_that_may_be_a_decimal_point_is_refused(project, typed):
    file = project.scenario(PAID, fix=True)
    before = file.read_bytes()
    with pytest.raises(InputError):
        change(file, **typed)
    assert file.read_bytes() == before


@pytest.mark.parametrize("price", ["0.25,2", "0.25, 2", "0.25 2"])
def test_a_comma_may_part_two_prices_or_thousands(project, price):
    scenario = change(project.scenario(PAID, fix=True), price=price, max_tokens="4,000")
    settings = scenario.arms["baseline"].settings
    assert (settings.price.input, settings.price.output, settings.max_tokens) == (0.25, 2, 4000)


@pytest.mark.parametrize(("system", "prompt"), [("prompts/sytem.md", "Hi."), ("", "aks.txt")])
def test_a_misspelt_file_is_not_sent_as_the_prompt(project, server, system, prompt):
    arm = ArmAnswers(runner="openai", model="m", base_url=server.url, system=system)
    with pytest.raises(InputError, match="There is no file"):
        first_scenario(project.root, arm, CaseAnswers(prompt, NO_RULE, ""))
    assert not list(project.root.rglob("*.toml"))
