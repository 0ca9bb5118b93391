"""No secret is written to a file, no program gets one unasked, and no row's text is committed."""

import json
import random
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest

from tests.support import promptdiff
from tests.support.agents import agent, errors
from tests.support.github import KEYS, Repository
from tests.support.project import fixed_by_proposed
from tests.support.server import PRICE, Raw, refusal, sse
from workbench.common.secrets import MASK, Secrets
from workbench.common.variables import Variables
from workbench.investigation import actions
from workbench.investigation.authoring.answers import NO_RULE, CaseAnswers
from workbench.investigation.authoring.first_scenario import ArmAnswers, first_scenario
from workbench.investigation.authoring.new_investigation import start_demo
from workbench.investigation.labels import add_label
from workbench.runners import local
from workbench.store.database import Store

NAMES = """OPENAI_API_KEY AZURE_OPENAI_KEY AWS_SECRET_ACCESS_KEY DB_PASSWORD PGPASSWORD MYSQL_PWD
SMTP_PASS GITHUB_TOKEN SECRET_KEY_BASE client_secret SERVICE_CREDENTIALS SENTRY_DSN
STORAGE_CONNECTION_STRING""".split()  # noqa: SIM905
# Every made-up secret holds this, so that a part of one is found too.
MARK = "Zq7planted"
EXPORTED = {name: f"{MARK}-{number}-x9" for number, name in enumerate(NAMES)} | {
    "DATABASE_URL": f"postgres://app:{MARK}%2Furl@db.invalid/app",
    "JDBC_URL": f"jdbc:sqlserver://db.invalid;user=app;password={MARK}-jdbc",
    "GIT_REMOTE": f"https://{MARK}-as-a-user@git.invalid/x.git",
    "TLS_PRIVATE_KEY": f"BEGIN\n{MARK}-first-line\n{MARK}-second-line\nEND",
}
IN_ENV_FILE = {"STRIPE_KEY": f"{MARK}-stripe", "DB_PASSWORD": f"{MARK}-shadowed"}
UNKNOWN_URL = f"redis://:{MARK}-in-no-variable@cache.invalid"
ALL = " ".join([*EXPORTED.values(), *IN_ENV_FILE.values(), UNKNOWN_URL, f"{MARK}/url"])
PRINT = 'cat "$HOME/all"; cat "$HOME/all" >&2; env'
CASE = '[[case]]\nname = "c"\nprompt = "Go."\n'
FREE = 'runner = "command"\nmax_run_usd = 0\n'
IGNORED = [".env", ".env.*", "!.env.example"]
ADDRESS = "ann.lee@example.com"


def calling(name, arguments):
    call = {"index": 0, "id": "c1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    return Raw(sse({"choices": [choice]}) + b"data: [DONE]\n\n")


def test_no_planted_secret_is_in_any_file_that_workbench_wrote(project, server, monkeypatch):
    for name, value in EXPORTED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HOME", str(project.root))
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}:/usr/bin:/bin")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", f"{MARK}-login")
    assert project.run("init").code == 0
    result = {"type": "result", "subtype": "success", "result": ALL, "total_cost_usd": 0}
    log = {
        "request": {"model": "m", "messages": [{"role": "user", "content": ALL}]},
        "response": {"choices": [{"message": {"role": "assistant", "content": ALL}}]},
    }
    # The embedded model is too small to echo a text, so the test's server stands in for it.
    monkeypatch.setattr(local, "serve", lambda _: local.EmbeddedServer(server.url, "k", None))
    project.write("echo.gguf", b"GGUF")
    planted = {
        project.write("all.md", ALL),
        project.write("all", ALL),
        project.write(".env", "".join(f"{k}={v}\n" for k, v in IN_ENV_FILE.items())),
        project.write("result.json", json.dumps(result) + "\n"),
        project.write("log.json", json.dumps(log)),
    }
    project.write("bin/claude", "#!/bin/sh\ncat ~/all >&2; cat ~/result.json\n").chmod(0o755)
    project.write(
        "check.py",
        """
        import os, sys
        ALL = open(os.environ["HOME"] + "/all").read()
        def grade(output):
            print(ALL); print(ALL, file=sys.stderr)
            assert False, ALL
        def breaks(output):
            raise RuntimeError(ALL)
        """,
    )
    graders = f"""graders = [
        {{ command = '{PRINT}; exit 1' }}, {{ python = "check.py" }}, {{ not_contains = "Zq7" }},
        {{ name = "j", rubric = "Good?", model = "judge", base_url = "{server.url}" }},
    ]"""

    def answer(received):
        if received.body.get("model") == "judge":
            return json.dumps({"reason": ALL, "verdict": "fail"})
        if received.body.get("tools") and received.body["messages"][-1]["role"] == "user":
            return calling("look", {"query": ALL, EXPORTED["DB_PASSWORD"]: 1})
        return refusal(400, message=ALL) if received.body.get("model") == "broken" else ALL

    server.answer = answer
    api = f'base_url = "{server.url}"\nbudget_usd = 5\n'
    broken = 'graders = [{ python = "check.py", function = "breaks" }]'
    scenarios = {
        "command": f"{FREE}command = '{PRINT}; cp ~/all out.txt'\n{CASE}{graders}",
        "fails": f"{FREE}command = '{PRINT}; exit 1'\n{CASE}",
        "tools": f"{api}model = 'm'\n[[tool]]\nname = 'look'\ncommand = '{PRINT}'\n{CASE}{graders}",
        "refused": f"{api}model = 'broken'\n{CASE}",
        "anthropic": f"{api}runner = 'anthropic'\nmodel = 'broken'\n{CASE}",
        "breaks": f"{api}model = 'm'\n{CASE}{broken}",
        "local": f"runner = 'local'\nmodel = 'echo.gguf'\nsystem = 'all.md'\n{CASE}{graders}",
        "claude": f"runner = 'claude'\nbudget_usd = 50\n{CASE}{graders}",
    }
    for name, text in scenarios.items():
        project.write(f"{name}.toml", text)
    code = """
        text = open(os.environ["HOME"] + "/all").read()
        body = {"model": "m", "max_tokens": 10, "stream": True}
        for said in ("First. ", "Again. "):
            print(post({**body, "messages": [{"role": "user", "content": said + text}]}).status)
        print(text)
        """
    agent(project, code)

    for name in ["s", *scenarios]:
        ran = project.json("measure", f"{name}.toml", "--runs", 1, "--receipts", "receipts")
        assert ran.json["runs"] and MARK not in ran.out + ran.err, name
        breaks = name in ("fails", "refused", "anthropic", "breaks")
        assert ran.counts()[3] == breaks, (name, errors(project))
        assert MASK in project.run("show", f"R{project.rows('SELECT max(id) FROM run')[0][0]}").out
    for command in (
        "label R1 bad",
        "capture --run R1 --step 2",
        "capture log.json --recording",
        "capture log.json --not-contains postgres",
        "report --output report.html",
        "report --output report.md",
        "report --output runs.csv",
        "report --output runs.jsonl",
        "report --output ledger.csv --table ledger",
    ):
        ran = project.run(*command.split())
        assert ran.code == 0, (command, ran.err)
    Repository(project, KEYS, f"{CASE}graders = [{{ command = '{PRINT}; exit 1' }}]").break_prompt()
    server.answer = answer
    project.run("gate", "s.toml", "--base", "main", "--runs", 1, "--junit", "junit.xml")

    # The store is open here, as it is while the app runs, so the last batch is still in its WAL.
    reader = sqlite3.connect(project.root / ".workbench/store.sqlite")
    reader.execute("SELECT count(*) FROM run").fetchall()
    project.run("measure", "tools.toml", "--runs", 1)
    files = {x for x in project.root.rglob("*") if x.is_file() and ".git" not in x.parts} - planted
    assert [file for file in files if MARK.encode() in file.read_bytes()] == []
    masked = {file.name for file in files if MASK.encode() in file.read_bytes()}
    assert masked >= {"store.sqlite", "out.txt", "notebook.toml", "report.html", "runs.csv"}
    assert "store.sqlite-wal" in masked and (project.root / "junit.xml").exists()
    reader.close()


def test_a_file_too_large_to_read_at_once_is_masked(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", f"{MARK}-x9")
    monkeypatch.setattr("workbench.engine.artifacts._BLOCK_BYTES", 1000)
    project.write("s.toml", f"{FREE}command = 'yes $DB_PASSWORD | head -999 > log'\n{CASE}")
    project.run("measure", "s.toml", "--runs", 1)
    (kept,) = project.root.rglob("log")
    assert kept.read_text() == f"{MASK}\n" * 999


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", "postgres"),
        ("DB_PASSWORD", "Password"),
        ("API_TOKEN", "dev"),
        ("MAX_TOKENS", "10000000"),
        ("PARTITION_KEY", "customer_id"),
        ("PWD", "/home/ann/project"),
        ("TOKEN_FILE", "keys/token.txt"),
        ("GOOGLE_APPLICATION_CREDENTIALS", sys.executable),
        ("GIT_AUTHOR_EMAIL", ADDRESS),
    ],
)
def test_an_ordinary_value_is_left_in_ordinary_text(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    text = f"Use {value} at http://localhost:8080/?to=a@b.c or postgres://user:password@host/db."
    assert Secrets().hide(text) == text


def test_a_plain_word_is_masked_where_it_stands_as_the_password(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "tiger")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:secret@db/app")
    hidden = Secrets().hide("A secret tiger. DB_PASSWORD=tiger postgres://app:secret@db/app")
    assert hidden == f"A secret tiger. DB_PASSWORD={MASK} postgres://app:{MASK}@db/app"


@pytest.mark.parametrize("written", [repr, quote, quote_plus, json.dumps])
def test_a_secret_is_masked_as_programs_escape_it(monkeypatch, written):
    monkeypatch.setenv("DB_PASSWORD", secret := f'{MARK}& "w\\ord/é9')
    monkeypatch.setenv("REPO_URL", url := f"http://{MARK}12@git.invalid/r.git")
    assert MARK not in Secrets().hide(f"{written(secret)} {url}")


@pytest.mark.parametrize(
    "echoed",
    [
        r"Ab12\/Cd34+Ef56=",  # PHP
        r"Ab12\\\/Cd34+Ef56=",  # The same, quoted in another error.
        r"Ab12/Cd34\u002BEf56=",  # .NET
        r"Ab12/Cd34+Ef56\u003d",  # Gson
        "Ab12%2fCd34%2bEf56%3d",
        "Ab12%252FCd34%252BEf56%253D",
    ],
)
def test_a_secret_is_masked_as_other_languages_escape_it(monkeypatch, echoed):
    monkeypatch.setenv("SHOP", "Bearer Ab12/Cd34+Ef56=")
    secrets = Secrets(["SHOP"])
    assert secrets.hide(f"invalid key {echoed}.") == f"invalid key {MASK}."
    assert secrets.hide(f"invalid key {echoed[:12]}…") == f"invalid key {MASK}"
    assert secrets.split(f"key {echoed[:12]}") == ("key ", echoed[:12])


def test_secrets_are_masked_from_every_env_file_and_in_what_a_person_types(project):
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, check=True)
    project.write(".env", f"ROOT_KEY={MARK}-root\n")
    project.write("inner/.env.local", f"LOCAL_KEY={MARK}-local\n")
    command = 'cd "$WORKBENCH_SCENARIO_DIR"; cat .env.local ../.env'
    project.write("inner/s.toml", f"{FREE}runs = 1\ncommand = '{command}'\n{CASE}")
    root = project.write("inner/notebook.toml", "").parent
    project.run("measure", "inner/s.toml")
    pasted = f"It says {MARK}-root"
    actions.add_claim(pasted, root / "s.toml")
    actions.add_note(root, "H1", pasted)
    actions.set_aside(root, "H1", pasted)
    with closing(Store(root)) as store:
        label = add_label(store, 1, "bad", pasted)
    assert label.reply.split("\n")[:2] == [f"LOCAL_KEY={MASK}", f"ROOT_KEY={MASK}"]
    assert MARK not in (root / "notebook.toml").read_text()


def stored(project):
    return b"".join(x.read_bytes() for x in project.root.glob(".workbench/store.sqlite*"))


@pytest.mark.parametrize("prints", ["program", "provider", "command", "python"])
def test_a_plain_word_is_masked_in_errors_and_stderr(project, server, monkeypatch, prints):
    monkeypatch.setenv("DB_PASSWORD", "swordfish")
    echo = "echo no login with $DB_PASSWORD"
    project.write("g.py", "import os\ndef grade(output):\n    int(os.environ['DB_PASSWORD'])")
    command = f"command = '{echo}; {echo} >&2; exit 1'"
    project.graded_by(command if prints == "command" else "python = 'g.py'")
    if prints == "program":
        project.write("s.toml", f"{FREE}runs = 4\ncommand = '{echo} >&2; exit 1'\n{CASE}")
    elif prints == "provider":
        server.answer = lambda _: refusal(400, message="swordfish is wrong")
    ran = project.run("measure", "s.toml")
    assert MASK.encode() in stored(project) and b"swordfish" not in stored(project)
    assert "swordfish" not in ran.out + ran.err


def test_errors_keep_stand_ins_and_longer_words(monkeypatch):
    for name, value in {"A_KEY": "test", "USE_AUTH": "true", "B_PASS": "hidden"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("DATABASE_URL", "postgres://app:tiger@db/app")
    secrets = Secrets().in_errors
    hidden = secrets.hide("A true test of tigers: 'tiger', hidden.")
    assert hidden == secrets.hide(hidden) == f"A true test of tigers: '{MASK}', {MASK}."
    assert secrets.split("Login as tig") == ("Login as ", "tig")


@pytest.mark.parametrize("rule", ["equals = 'x'", "answer = 'x'", "fields = { a = 'x' }"])
def test_a_check_keeps_no_part_of_a_secret_in_the_value_that_it_read(
    project, server, monkeypatch, rule
):
    monkeypatch.setenv("DB_PASSWORD", secret := f"{MARK}-{'Ab' * 120}")
    server.answer = lambda _: json.dumps({"a": secret}) if "fields" in rule else secret
    project.graded_by(rule)
    assert project.json("measure", "s.toml").counts() == [0, 1, 0, 0]
    assert MARK.lower().encode() not in stored(project).lower()


def test_a_stream_is_masked_however_it_is_cut(project):
    file = project.write(".env", f"A_KEY={MARK}-a\nB_URL=amqp://me:{MARK}-b@host\nPGPASSWORD=tiger")
    secrets = Secrets(variables=Variables([file]))
    text = f"ZZq {MARK}-a, {UNKNOWN_URL}: PGPASSWORD=tiger amqp://me:{MARK}-b@host {MARK}-b."

    draw = random.Random(0)
    for pieces in range(len(text)):
        stored = held = ""
        for start, end in pairwise(sorted({0, len(text), *draw.sample(range(len(text)), pieces)})):
            ready, held = secrets.split(held + text[start:end])
            stored += ready
        assert stored + held == secrets.hide(text)
    assert secrets.hide(text).count(MASK) == 5


SEEN = 'echo "saw:${GITHUB_TOKEN:+github}:${OPENAI_API_KEY:+openai}:${MINE:+mine}:${PLAIN:+plain}"'
SEEN_IN_PYTHON = """
import os, sys
def grade(output):
    names = {"GITHUB_TOKEN": "github", "OPENAI_API_KEY": "openai", "MINE": "mine", "PLAIN": "plain"}
    print("saw:" + ":".join(x * (name in os.environ) for name, x in names.items()), file=sys.stderr)
    return True
"""


@pytest.fixture
def keys(monkeypatch):
    for name in ("GITHUB_TOKEN", "OPENAI_API_KEY", "MINE", "PLAIN"):
        monkeypatch.setenv(name, f"{name}-1234")


def seen(project):
    printed = "".join(text for (text,) in project.rows("SELECT text FROM printed"))
    return {line for line in printed.splitlines() if line.startswith("saw:")}


@pytest.mark.parametrize("kind", ["command grader", "python grader", "tool", "program", "claude"])
@pytest.mark.parametrize("asks", [False, True])
def test_a_program_gets_a_token_or_a_key_only_by_pass_env(project, keys, monkeypatch, kind, asks):
    passes = f"pass_env = {json.dumps(['GITHUB_TOKEN', 'OPENAI_API_KEY', 'MINE'] * asks)}"
    arm, command = (
        "runs = 1\napi_key_env = 'MINE'\nbudget_usd = 1\n" + PRICE,
        f"command = '{SEEN} >&2'",
    )
    project.write("check.py", SEEN_IN_PYTHON)
    project.write("bin/claude", f"#!/bin/sh\n{SEEN} >&2").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}:/usr/bin:/bin")
    if kind == "tool":
        project.server.answer = lambda got: calling("look", {}) if got.number == 1 else "fine"
        project.scenario(f"{arm}\nmax_tokens = 9\n{passes}\n[[tool]]\nname = 'look'\n{command}")
    elif kind.endswith("grader"):
        rule = command if kind == "command grader" else "python = 'check.py'"
        project.graded_by(f"{rule}, {passes}", keys=f"{arm}\nmax_tokens = 9")
    else:
        runner = f"{FREE}{command}" if kind == "program" else "runner = 'claude'\nbudget_usd = 50"
        project.write("s.toml", f"{runner}\nruns = 1\n{passes}\n{CASE}")
    ran = project.run("measure", "s.toml")
    unasked = "saw::openai:mine:plain" if kind in ("program", "claude") else "saw::::plain"
    assert seen(project) == {"saw:github:openai:mine:plain" if asks else unasked}, ran.err


@pytest.mark.parametrize("asks", [False, True])
def test_a_grader_in_a_promptdiff_file_gets_a_key_only_by_pass_env(project, keys, asks):
    grader = {"type": "command", "command": f"{SEEN} >&2", "passEnv": ["OPENAI_API_KEY"] * asks}
    project.run("measure", promptdiff.scenario(project, runs=1, grader=grader))
    assert seen(project) == {f"saw::{'openai' * asks}:mine:plain"}


def test_pass_env_reads_the_env_file_and_refuses_a_missing_name(project, server):
    project.graded_by(f"command = '{SEEN} >&2', pass_env = ['MINE']")
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, []) and "$MINE, which is not set" in ran.err
    project.write(".env", "MINE=1\nPLAIN=1\n")
    project.run("measure", "s.toml")
    assert seen(project) == {"saw:::mine:"}


@pytest.mark.parametrize("in_base", [False, True])
def test_the_gate_reads_pass_env_from_the_base(project, keys, in_base):
    def scenario(passes):
        line = "pass_env = ['GITHUB_TOKEN']" if passes else "pass_env = []"
        program = "command = 'sh \"$WORKBENCH_SCENARIO_DIR/p.sh\"'"
        grader = f"{{ command = '{SEEN} >&2', {line} }}"
        return f"{FREE}{program}\n{line}\n{CASE}graders = [{grader}]"

    repository = Repository(project, files={"s.toml": scenario(in_base), "p.sh": "echo old"})
    project.write("s.toml", scenario(not in_base))
    project.write("p.sh", f"{SEEN} >&2; echo new")
    ran = repository.gate("--runs", 1)
    token = "github" * in_base
    assert seen(project) == {f"saw:{token}:openai:mine:plain", f"saw:{token}::mine:plain"}
    assert "cannot set `pass_env`" in ran.out


@pytest.mark.parametrize("before", [None, "build", ".env\n"])
def test_init_makes_git_ignore_the_env_file(project, before):
    if before:
        project.write(".gitignore", before)
    project.run("init")
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, check=True)
    subprocess.run(["git", "check-ignore", "-q", ".env"], cwd=project.root, check=True)
    lines = {None: IGNORED, "build": ["build", *IGNORED], ".env\n": [".env"]}[before]
    assert (project.root / ".gitignore").read_text().split() == lines


def test_the_set_up_makes_git_ignore_the_env_file(project, server):
    arm = ArmAnswers("", "openai", "m", server.url, "0, 1000", cap="3", max_tokens="10")
    first_scenario(project.root, arm, CaseAnswers("Write.", NO_RULE, ""))
    assert (project.root / ".gitignore").read_text().split() == IGNORED


def test_the_demo_makes_git_ignore_the_env_file(project):
    start_demo(project.root)
    assert (project.root / ".gitignore").read_text().split() == IGNORED


def committed(project):
    files = [project.root / "notebook.toml", *project.root.rglob("*.receipt.json")]
    return "".join(f"{file.name}\n{file.read_text()}" for file in files).lower()


@pytest.mark.parametrize("broken", ["program", "provider", "grader", "crash"])
def test_nothing_that_was_printed_goes_into_the_notebook(project, server, broken):
    project.run("init")
    project.write("g.py", "def grade(output):\n    raise RuntimeError(output.text)")
    project.write("c.py", "import sys\nint(sys.stdin.read())")
    server.answer = lambda _: refusal(400, message="whisper") if broken == "provider" else "whisper"
    crashes = f"""command = '{sys.executable} "$WORKBENCH_SCENARIO_DIR/c.py"'"""
    project.graded_by(crashes if broken == "crash" else "python = 'g.py'", keys="runs = 9")
    if broken == "program":
        project.write("s.toml", f"{FREE}runs = 9\ncommand = 'echo whisper >&2; exit 1'\n{CASE}")
    ran = project.json("measure", "s.toml", "--receipts", "receipts")
    assert "whisper" in ran.out
    assert "[[finding]]" in committed(project) and "whisper" not in committed(project)
    assert "whisper" in project.run("report").out


def test_the_summary_of_a_void_test_is_committed_without_what_its_doubt_quotes(project, server):
    project.run("init")
    project.write("c.py", "import sys\nint(sys.stdin.read())")
    server.answer = lambda _: "whisper"
    grader = f"""command = '{sys.executable} "$WORKBENCH_SCENARIO_DIR/c.py"'"""
    case = f'[[case]]\nname = "c"\nkind = "target"\nprompt = "Hi"\ngraders = [{{ {grader} }}]\n'
    project.scenario("runs = 9", case, fix=True)
    project.run("add", "It helps", "--scenario", "s.toml")
    assert "whisper" in project.json("test", "H1").json["summary"]
    assert "the test is void. every failure" in committed(project)
    assert "whisper" not in committed(project)


def rows(project, key, header="text", lines=(ADDRESS, "Ann Lee {{typo}} wrote"), prompt="{{text}}"):
    project.run("init")
    project.write("rows.csv", "\n".join([header, *lines]))
    case = f'[[case]]\nname = "c"\nkind = "target"\nprompt = "{prompt}"\n{key} = "rows.csv"\n'
    project.scenario("runs = 8", case + 'graders = [{ not_contains = "bad" }]', fix=True)
    project.run("add", "It helps", "--scenario", "s.toml")


@pytest.mark.parametrize("column", ["text", "name"])
def test_a_row_is_committed_under_an_alias_that_case_accepts(project, server, column):
    server.answer = lambda got: "bad" if "wrote" in got.prompt else fixed_by_proposed(got)
    rows(project, "cases_file", column, prompt=f"{{{{{column}}}}}")
    names = [case["name"] for case in project.json("test", "H1", "--receipts", "r").json["cases"]]
    assert all("lee" in name.lower() for name in names) and "lee" not in committed(project)
    report = project.run("report").out
    assert "c/ann" in report and "/row-" not in report
    (finding,) = tomllib.loads((project.root / "notebook.toml").read_text())["finding"]
    for name, case in zip(names, finding["cases"], strict=True):
        ran = project.json(
            "measure", "s.toml", "--case", case["name"], "--runs", 1, "--receipts", "r"
        )
        assert [each["name"] for each in ran.json["cases"]] == [name]
    assert "lee" not in committed(project)


def test_a_row_that_has_a_name_keeps_it(project):
    rows(project, "cases_file", "name,text", [f"first,{ADDRESS}"])
    project.run("measure", "s.toml", "--runs", 1)
    assert '"c/first"' in committed(project)


def test_a_doubt_about_a_dataset_names_no_row_in_the_notebook(project):
    text = f"Please write to {ADDRESS} about the parcel"
    rows(project, "dataset", lines=[text, *(f"Row number {n} of them" for n in range(12))])
    project.write("fix.md", f"For example: {text}")
    ran = project.json("test", "H1", "--runs", 1, "--receipts", "r")
    assert "ann-lee" in ran.out and "rows_left_out" in committed(project)
    assert "lee" not in committed(project)


def test_a_search_of_a_row_commits_none_of_its_text(project, server):
    server.answer = lambda got: f"{'bad' if 'Lee' in got.prompt else 'good'} {got.number}"
    rows(project, "cases_file", lines=["Ann Lee wrote. It is late. Send more."])
    ran = project.json("blame", "s.toml", "--input", "--case", "c")
    assert "Lee" in ran.json["summary"]
    assert "found a culprit" in committed(project) and "lee" not in committed(project)


def test_label_says_what_it_copies(project):
    project.scenario("runs = 1")
    project.run("measure", "s.toml")
    ran = project.run("label", "R1", "good")
    assert "copies the run's input and reply into notebook.toml" in ran.out + ran.err
