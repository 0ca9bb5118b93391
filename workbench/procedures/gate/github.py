"""The little of GitHub's API that the gate needs, and where a repository's remote says it is."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import httpx
from socksio import SOCKSError

from workbench.common import network
from workbench.common.errors import InputError, LateError
from workbench.common.text import one_line
from workbench.procedures.git import Repository

_PUBLIC_API = "https://api.github.com"
_URL = re.compile(r"(?P<scheme>[\w+]+)://(?:[^/]*@)?(?P<host>[^/:]+)(?P<port>:\d+)?/(?P<path>.*)")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?!//)/?(?P<path>.*)")
# People who have two accounts name them like github.com-work in their SSH settings.
_PUBLIC = re.compile(r"((www|ssh)\.)?github\.com")
_PUBLIC_ALIAS = re.compile(r"github\.com-[\w-]+")
_NOT_GITHUB = re.compile(r"gitlab|bitbucket|codeberg|dev\.azure\.com")
Method = Literal["merge", "squash", "rebase"]
COMMENT_CHARS = 65_536
MARKER = "<!-- workbench gate"
_ACTIONS = "github-actions[bot]"
_LONGEST_WAIT_S = 60
_POLL_S, _POLLS = 1, 120
_ADVICE = {
    401: "Set GITHUB_TOKEN or GH_TOKEN to a valid token.",
    403: "The token needs `pull-requests: write` to comment, and `contents: write` to merge.",
    404: "Check the number and `--repo`, and that GITHUB_TOKEN or GH_TOKEN can see the repository.",
    405: "Check its conflicts and required checks. Merge queues are not supported.",
    409: "A commit was pushed after the one that was tested. Run the gate again.",
}
_ADVICE_ON_STACKS = _ADVICE | {
    409: "Another merge of it is under way, or a commit was pushed after the one that was tested."
}


@dataclass(frozen=True)
class Origin:
    """Where the remote `origin` is. It has no host if there is no remote, or that is a folder."""

    repository: str = ""  # Such as `owner/name`.
    host: str = ""
    site: str | None = None  # The start of its web address, if git itself uses that.

    @classmethod
    def parse(cls, url: str) -> "Origin":
        if not (found := _URL.fullmatch(url) or _SCP.fullmatch(url)):
            return cls()
        host, scheme = found["host"].lower(), found.groupdict().get("scheme")
        site = f"{scheme}://{host}{found['port'] or ''}" if scheme in ("http", "https") else None
        return cls(found["path"].rstrip("/").removesuffix(".git"), host, site)

    def api_url(self) -> str:
        """The one address that the token may go to. Raises InputError if that is in doubt."""
        host, over_ssh = self.host, not self.site
        if not host or _PUBLIC.fullmatch(host) or (over_ssh and _PUBLIC_ALIAS.fullmatch(host)):
            return _PUBLIC_API
        if host.endswith(".ghe.com"):
            return f"https://api.{host}"
        if _NOT_GITHUB.search(host) or (over_ssh and "." not in host):
            raise InputError(
                f"`origin` is on `{host}`, which does not tell where GitHub's API is. Set "
                f"$GITHUB_API_URL, to {_PUBLIC_API} or to https://YOUR-SERVER/api/v3."
            )
        return f"{self.site or f'https://{host}'}/api/v3"


class GitHubError(InputError):
    def __init__(self, message: str, status: int | None = None) -> None:
        """With no status, no answer came."""
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class PullRequest:
    number: int
    title: str
    base: str
    head: str
    state: str  # "open", "draft", "closed" or "merged".
    is_stacked: bool = False
    stacked_on: str = ""  # The branch of the pull request below it in its stack, if there is one.


class GitHub:
    def __init__(self, repository: str | None, folder: Path) -> None:
        """Without `repository`, it is the workflow's, or else the origin of the one at `folder`."""
        origin = Origin()
        with suppress(InputError):  # `merge --repo` needs no checkout.
            origin = Origin.parse(Repository.holding(folder).origin())
        self.repository = repository or os.environ.get("GITHUB_REPOSITORY") or origin.repository
        if not re.fullmatch(r"[\w-]+/[\w.-]+", self.repository):
            raise InputError("Name the repository on GitHub, as in `--repo owner/name`.")
        self._api = (os.environ.get("GITHUB_API_URL") or origin.api_url()).rstrip("/")
        self._url = f"{self._api}/repos/{self.repository}"
        self._headers = {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        if token := (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise InputError("The GitHub token holds a space or a stray sign. Copy it again.")
            self._headers["Authorization"] = f"Bearer {token}"

    def pull_request(self, number: int) -> PullRequest:
        data = self._send("GET", f"{self._url}/pulls/{number}").json()
        state = "merged" if data["merged"] else "draft" if data["draft"] else data["state"]
        base, head, stack = data["base"], data["head"], data.get("stack")
        below = base["ref"] if stack and base["ref"] != stack["base"]["ref"] else ""
        return PullRequest(
            number, data["title"], base["sha"], head["sha"], state, bool(stack), below
        )

    def merge_base(self, pull: PullRequest) -> str:
        """Asks GitHub for the merge base, because a shallow clone cannot tell."""
        url = f"{self._url}/compare/{pull.base}...{pull.head}?per_page=1"
        return str(self._send("GET", url).json()["merge_base_commit"]["sha"])

    def gate_comments(self, number: int) -> list[str]:
        """The gate's comments by a workflow or by us. Anyone else could paste the marker."""
        authors = (self._login, _ACTIONS)
        return [each["body"] for each in self._marked(number) if _author(each) in authors]

    def keep_comment(self, number: int, body: str) -> None:
        """Replaces our comment, or else adds one. `body` must start with the marker."""
        for comment in self._marked(number):
            author = _author(comment)
            is_ours = author == self._login if self._login else author.endswith("[bot]")
            if is_ours:
                self._send("PATCH", f"{self._url}/issues/comments/{comment['id']}", body=body)
                return
        self._send("POST", f"{self._url}/issues/{number}/comments", body=body)

    def merge(self, pull: PullRequest, method: Method) -> str | None:
        """Merges it, but only at `pull.head`. Returns the new commit, if GitHub's answer came."""
        if pull.stacked_on:
            raise InputError(
                f"Pull request {pull.number} is stacked on `{one_line(pull.stacked_on)}`. GitHub "
                "would merge those below it too, which this verdict does not cover. Merge them "
                "first."
            )
        url = f"{self._url}/pulls/{pull.number}/merge"
        try:
            if pull.is_stacked:
                return self._merge_and_wait(pull, method)
            return str(self._send("PUT", url, sha=pull.head, merge_method=method).json()["sha"])
        except GitHubError as error:
            unanswered = not error.status or error.status >= 500
            if unanswered and self.pull_request(pull.number).state == "merged":
                return None
            raise

    def _merge_and_wait(self, pull: PullRequest, method: Method) -> str | None:
        """Uses the asynchronous merge, the only one that takes a pull request in a stack."""
        url = f"{self._url}/pulls/{pull.number}/merge-async"
        fields = {"sha": pull.head, "merge_method": method, "merge_action": "direct_merge"}
        answer = self._send("PUT", url, _ADVICE_ON_STACKS, **fields).json()
        progress = f"{url}/{_details(answer).get('uuid')}"
        for _ in range(_POLLS):
            if answer["status"] != "pending":
                break
            time.sleep(_POLL_S)
            answer = self._send("GET", progress).json()
        if answer["status"] == "merged":
            return _details(answer).get("sha")
        if answer["status"] == "failed":
            cause = one_line(_details(answer).get("message", "it gave no cause")).rstrip(".")
            raise InputError(f"GitHub did not merge pull request {pull.number}: {cause}.")
        raise LateError(
            f"GitHub has accepted the merge of pull request {pull.number}, but it is still "
            f"{one_line(answer['status'])}, so it is not in the notebook. Follow it on GitHub."
        )

    @cached_property
    def _login(self) -> str | None:
        """The token's user. A workflow's or an app's token has none."""
        try:
            return str(self._send("GET", f"{self._api}/user").json()["login"])
        except GitHubError as error:
            if error.status in (401, 403, 404):
                return None
            raise

    def _marked(self, number: int) -> Iterator[dict[str, Any]]:
        url = f"{self._url}/issues/{number}/comments?per_page=100"
        while url.startswith(f"{self._api}/"):
            page = self._send("GET", url)
            yield from (each for each in page.json() if each["body"].startswith(MARKER))
            url = page.links.get("next", {}).get("url", "")

    def _send(
        self, method: str, url: str, hints: dict[int, str] = _ADVICE, /, **fields: str
    ) -> httpx.Response:
        try:
            with network.new_client(
                httpx.Client, headers=self._headers, follow_redirects=True, timeout=30
            ) as client:
                response = client.request(method, url, json=fields or None)
                if (wait := _wait_asked(response)) is not None and wait <= _LONGEST_WAIT_S:
                    time.sleep(wait)
                    response = client.request(method, url, json=fields or None)
        except (httpx.HTTPError, httpx.InvalidURL, SOCKSError) as error:
            cause = network.certificate_fault(error) or error
            raise GitHubError(f"GitHub did not answer at {self._api}: {cause}") from None
        is_json = "json" in response.headers.get("content-type", "")
        if response.is_success and is_json:
            return response
        answer = response.json() if is_json else {"message": "that is not its API"}
        said = answer.get("message") or _details(answer).get("message", "")
        advice = hints.get(response.status_code, "")
        if _wait_asked(response) is not None:
            advice = "That is its rate limit. Try again later."
        raise GitHubError(
            f"GitHub answered {response.status_code} to {method} {response.url.path}: "
            f"{one_line(said).rstrip('.')}. {advice}".strip(),
            response.status_code,
        )


def _details(answer: dict[str, Any]) -> dict[str, str]:
    return answer.get("details") or {}


def _author(comment: dict[str, Any]) -> str:
    return str(comment["user"]["login"]) if comment["user"] else ""


def _wait_asked(response: httpx.Response) -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0)
    return _LONGEST_WAIT_S if response.status_code == 429 else None
