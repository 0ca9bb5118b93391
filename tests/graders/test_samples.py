"""The judge and video-edit samples run as shipped, but for who answers."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.messages import in_turn, message, tool_use
from tests.support.project import finish

ROOT = Path(__file__).parents[2]
CLAUDE = ROOT / ".tools/node_modules/.bin/claude"


def copy(project, sample, file, replacements):
    kept_out = shutil.ignore_patterns(".workbench", "*.calibration.json")
    source = ROOT / "sample_scenarios" / sample
    shutil.copytree(source, project.root, dirs_exist_ok=True, ignore=kept_out)
    text = (project.root / file).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    project.write(file, text)


def test_the_judge_sample_calibrates_and_then_finds_the_gain(project, server):
    free_server = f'base_url = "{server.url}"\nprice = {{ input = 0, output = 0 }}'
    copy(project, "judge", "scenario.toml", {"\nmodel =": f"\n{free_server}\nmodel ="})
    promises = [file.read_text() for file in project.root.glob("promises.fixtures/fail/*")]

    def answer(received):
        if received.path.endswith("/chat/completions"):
            return "I will ask." if "promise none" in received.system else promises[0]
        bad = any(json.dumps(each)[1:-1] in json.dumps(received.body) for each in promises)
        return message(json.dumps({"verdict": "fail" if bad else "pass"}))

    server.answer = answer
    assert project.run("compare", "scenario.toml").code == 2
    assert project.run("calibrate", "scenario.toml").code == 0
    ran = project.json("compare", "scenario.toml")
    assert (ran.code, ran.verdicts) == (0, ["better", "better"])


def test_the_video_edit_sample_tells_its_three_triggers_apart(project):
    agent = """runner = "command"\ncommand = 'sh "$WORKBENCH_SCENARIO_DIR/agent.sh"'"""
    copy(project, "video-edit", "base.toml", {'runner = "claude"': agent})
    script = """
        if grep -q critic; then plan=cuts-it-all; else plan=keeps-it-whole; fi
        cp "$WORKBENCH_SCENARIO_DIR/examples/$plan.json" plan.json
        echo '{"cost_usd": 0.01}' > "$WORKBENCH_USAGE"
    """
    project.write("agent.sh", script)
    ran = project.json("test", "H1", "H2", "H3")
    statuses = [each["status"] for each in project.json("notebook").json["hypotheses"]]
    assert (ran.code, statuses) == (0, ["eliminated", "eliminated", "supported"])
    assert "warning: the warning is cut" in ran.json[2]["cases"][0]["arms"]["baseline"]["fired"]


@pytest.mark.skipif(not CLAUDE.exists(), reason="Claude Code is not in .tools/. See .ci/run.")
def test_the_video_edit_sample_grades_the_plan_that_claude_code_writes(project, server, tmp_path):
    copy(project, "video-edit", "base.toml", {"\nmodel =": f'\nbase_url = "{server.url}"\nmodel ='})
    plan = (project.root / "examples/cuts-its-middle.json").read_text()
    server.answer = in_turn(
        message(tool_use("Read", file_path="transcript.txt")),
        message(tool_use("Write", file_path="plan.json", content=plan)),
        message("Done."),
    )
    environment = {
        "PATH": f"{CLAUDE.parent}:/usr/bin:/bin",
        "HOME": str(tmp_path),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    command = ("measure", "after-rejection.toml", "--runs", 1, "--json")
    ran = finish(project.start(*command, env=environment))
    assert ran.arm()["fired"] == {"warning": 1, "warning: only part of the warning is kept": 1}
    sent = json.dumps(server.received[-1].body)
    assert "The middle drags" in sent and "can catch fire" in sent
