"""promptdiff files for tests, and a stand-in for `claude` that notes how it was called."""

import json
import sys

NO_BAD = {"type": "text", "notContains": ["bad"]}
_CLAUDE = """
import json, pathlib, sys
call = dict(zip(sys.argv, sys.argv[1:]))
call |= {k: pathlib.Path(v).read_text() for k, v in call.items() if k.endswith("-prompt-file")}
files = sorted(str(each) for each in pathlib.Path().rglob("*") if each.is_file())
with open(sys.argv[0] + ".calls", "a") as calls:
    print(json.dumps(call | {"stdin": sys.stdin.read(), "files": files}), file=calls)
pathlib.Path("made.txt").write_text("made")
print(json.dumps({"type": "result", "num_turns": 1, "result": "fine", "total_cost_usd": 0.01}))
"""


def scenario(project, **keys):
    """On the test's server, with FIX in the proposed arm. A key that is None is left out."""
    project.write("agent.md", "---\nname: writer\n---\nYou write.\n")
    project.write("fix.md", "---\nn: 1\n---\nFIX\n")
    data = {
        "name": "clean",
        "agent": "agent.md",
        "proposedSkills": ["fix.md"],
        "runner": "openai",
        "model": "m",
        "baseUrl": project.server.url,
        "runs": 2,
        "prompt": "Write.",
        "grader": NO_BAD,
    } | keys
    return project.write("s.json", json.dumps({k: v for k, v in data.items() if v is not None}))


def install(project, monkeypatch, name, script):
    """Nothing else is on PATH, so that this machine's own program of that name cannot run."""
    program = project.write(f"bin/{name}", script)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))


def on_claude(project, monkeypatch, command, *flags, **keys):
    """Runs a scenario that names no runner once per arm, and returns the calls."""
    install(project, monkeypatch, "claude", f"#!{sys.executable} -S{_CLAUDE}")
    scenario(project, runner=None, baseUrl=None, runs=1, **keys)
    ran = project.run("promptdiff", command, "--scenario", "s.json", *flags)
    assert ran.code == 0, ran.err
    return list(map(json.loads, (project.root / "bin/claude.calls").read_text().splitlines()))
