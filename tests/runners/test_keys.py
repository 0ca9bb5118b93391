"""An API key goes to its own endpoint, and nowhere else."""

import pytest

from tests.support.server import PRICE, Raw, Server, chat, refusal

KEY = "sk-test-0123456789abcdefghij"
KEYED = f'api_key_env = "MY_KEY"\nbudget_usd = 1\nmax_tokens = 10\nruns = 1\n{PRICE}'


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY + "\n")


@pytest.fixture
def other():
    other = Server()
    yield other
    other.close()


@pytest.mark.parametrize(
    ("answer", "grader"),
    [
        (chat(KEY, delay=0.3), "not_matches = 'sk-.*'"),
        (refusal(401, message=f"Wrong key {KEY}"), "contains = 'x'"),
        (refusal(401, message="x" * 380 + KEY), "contains = 'x'"),
        (
            "ok",
            "command = 'echo $MY_KEY | tee file; echo $MY_KEY >&2; false', pass_env = ['MY_KEY']",
        ),
    ],
    ids=["in a reply", "in a refusal", "in a shortened refusal", "from a grader"],
)
def test_a_key_is_never_stored_or_shown(project, server, answer, grader):
    server.answer = lambda _: answer
    project.run("init")
    project.graded_by(grader, keys=KEYED)
    ran = project.run("measure", "s.toml")
    assert server.received[0].headers["authorization"] == f"Bearer {KEY}"
    written = b"".join(file.read_bytes() for file in project.root.rglob("*") if file.is_file())
    assert b"[hidden key]" in written
    assert KEY[:12] not in written.decode(errors="replace") + ran.out + ran.err


def test_a_key_that_a_grader_prints_on_an_example_is_not_stored(project):
    project.write("good.txt", "Fine.")
    grader = "command = 'echo $MY_KEY; false', pass_env = ['MY_KEY'], should_pass = ['good.txt']"
    project.graded_by(grader, keys=KEYED)
    ran = project.json("calibrate", "s.toml")
    assert ran.code == 1 and "[hidden key]" in ran.out
    assert KEY not in ran.out + str(project.rows("SELECT result FROM batch_record"))


def test_openais_key_is_not_sent_to_another_endpoint(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    project.scenario("runs = 1")
    project.run("measure", "s.toml")
    assert KEY not in str(server.received[0].headers)


@pytest.mark.parametrize("table", ["", "[proposed]"], ids=["extends", "arm"])
def test_a_key_does_not_follow_a_changed_base_url(project, other, table):
    project.scenario(KEYED)
    project.write("child.toml", f'extends = "s.toml"\n{table}\nbase_url = "{other.url}"')
    ran = project.run("measure", "child.toml", "--arm", "proposed" if table else "baseline")
    assert KEY not in str(other.received[0].headers)
    assert "$MY_KEY was set for another endpoint" in ran.err


def test_a_redirect_is_not_followed(project, server, other):
    server.answer = lambda _: Raw(status=307, headers={"location": other.url})
    project.scenario(KEYED)
    assert (project.run("measure", "s.toml").code, other.received) == (3, [])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (KEYED.replace("MY_KEY", "NO_SUCH_KEY"), "$NO_SUCH_KEY is not set"),
        (KEYED.replace("MY_KEY", KEY), "never the key itself"),
        (f'api_key = "{KEY}"', "Did you mean `api_key_env`?"),
    ],
)
def test_a_missing_or_pasted_key_is_refused_without_showing_it(project, keys, said):
    project.scenario(keys)
    ran = project.run("measure", "s.toml")
    assert (ran.code, KEY in ran.err) == (2, False)
    assert said in ran.err
