"""A real git repository in a project, and a GitHub on loopback that serves its pull request 7."""

import re
import subprocess
from urllib.parse import parse_qs, urlsplit

from tests.support.server import PRICE, Raw, Server, json_answer

CASES = """
[[case]]
name = "kind"
kind = "target"
prompt = "Greet."
graders = [{ name = "rude", not_contains = "bad" }]
"""
KEYS = f"budget_usd = 1\nmax_tokens = 20\nruns = 12\n{PRICE}\n"
_WHO = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


def bad_if_broken(received):
    return f"{'bad' if 'BROKEN' in received.system else 'good'} {received.number}"


class Repository:
    """`main` holds s.toml, and the branch `change` is checked out."""

    def __init__(self, project, keys=KEYS, cases=CASES, files=(), *, as_it_is=False):
        self.project = project
        if not as_it_is:
            project.server.answer = bad_if_broken
            project.scenario(keys, cases)
        for name, content in dict(files).items():
            project.write(name, content)
        self.git("init", "--quiet", "--initial-branch=main")
        self.commit()
        self.git("switch", "--quiet", "--create", "change")

    def git(self, *arguments):
        command = ["git", *_WHO, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.project.root, text=True).strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Edit")
        return self.git("rev-parse", "HEAD")

    def edit(self, old, new, name="s.toml"):
        text = (self.project.root / name).read_text()
        assert old in text
        self.project.write(name, text.replace(old, new))

    def break_prompt(self):
        self.project.write("base.md", "You write.\nBROKEN\n")

    def gate(self, *flags, files=("s.toml",)):
        return self.project.json("gate", *files, "--base", "main", *flags)


class GitHub:
    """With `login` None, the token is a workflow's."""

    def __init__(self, repository, monkeypatch):
        self.repository, self.server = repository, Server(self._answer)
        self.comments, self.merges = [], []
        self.login, self.read_only, self.before = None, False, lambda received: None
        self.head = repository.commit()
        self.base = repository.git("rev-parse", "main")
        monkeypatch.setenv("GITHUB_API_URL", self.server.origin)
        monkeypatch.setenv("GITHUB_REPOSITORY", "acme/prompts")
        monkeypatch.setenv("GITHUB_TOKEN", "token-of-a-test")

    def comment(self, body, login):
        self.comments.append({"id": len(self.comments), "body": body, "user": {"login": login}})
        return self.comments[-1]

    def _answer(self, received):
        if isinstance(instead := self.before(received), Raw):
            return instead
        if received.headers.get("authorization") != "Bearer token-of-a-test":
            return json_answer({"message": "Bad credentials"}, 401)
        url = urlsplit(received.path)
        route = f"{received.method} {url.path.removeprefix('/repos/acme/prompts')}"
        if (self.read_only and received.method != "GET") or (route, self.login) == (
            "GET /user",
            None,
        ):
            return json_answer({"message": "Resource not accessible by integration"}, 403)
        if len(received.body.get("body", "")) > 65_536:
            return json_answer({"message": "Body is too long"}, 422)
        return self._route(route, url, received.body)

    def _route(self, route, url, body):
        if route == "GET /user":
            return json_answer({"login": self.login})
        if route == "GET /pulls/7":
            sides = {"base": {"sha": self.base}, "head": {"sha": self.head}}
            state = {"state": "open", "draft": False, "merged": bool(self.merges)}
            return json_answer({"title": "Tidy [the] prompt", **sides, **state})
        if found := re.fullmatch(r"GET /compare/(\w+)\.\.\.(\w+)", route):
            start = self.repository.git("merge-base", *found.groups())
            return json_answer({"merge_base_commit": {"sha": start}})
        if route == "GET /issues/7/comments":
            return self._page(url)
        if route == "POST /issues/7/comments":
            return json_answer(self.comment(body["body"], self.login or "github-actions[bot]"), 201)
        if found := re.fullmatch(r"PATCH /issues/comments/(\d+)", route):
            self.comments[int(found[1])] |= body
            return json_answer(self.comments[int(found[1])])
        if route == "PUT /pulls/7/merge":
            if body.get("sha", self.head) != self.head:
                return json_answer({"message": "Head branch was modified."}, 409)
            self.merges.append(body)
            return json_answer({"sha": "f" * 40, "merged": True})
        return json_answer({"message": "Not Found"}, 404)

    def _page(self, url):
        query = {key: int(value) for key, (value,) in parse_qs(url.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        link = f'<{self.server.origin}{url.path}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"link": link} if page * size < len(self.comments) else {}
        return json_answer(self.comments[(page - 1) * size : page * size], 200, headers)
