"""Finds a repository, and the API of the GitHub that holds it, from the address of its remote."""

import re
from dataclasses import dataclass

from workbench.common.errors import InputError

_PUBLIC_API = "https://api.github.com"
_URL = re.compile(r"(?P<scheme>[\w+]+)://(?:[^/]*@)?(?P<host>[^/:]+)(?P<port>:\d+)?/(?P<path>.*)")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?!//)/?(?P<path>.*)")
# People who have two accounts name them like github.com-work in their SSH settings.
_PUBLIC = re.compile(r"((www|ssh)\.)?github\.com")
_PUBLIC_ALIAS = re.compile(r"github\.com-[\w-]+")
_NOT_GITHUB = re.compile(r"gitlab|bitbucket|codeberg|dev\.azure\.com")


@dataclass(frozen=True)
class Origin:
    """With no host, there is no remote, or it is a folder."""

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
