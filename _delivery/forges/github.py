"""GitHub, through `gh api`."""

import json
import os
import re
import shutil
import tempfile
from functools import cached_property
from urllib.parse import quote, urlsplit

from parrot._base import process
from parrot._delivery.forges.forge import DeliveryError, Forge, Json, Response

_ACTIONS_BOT = "github-actions[bot]"
_NOT_LOGGED_IN = 4
_COLOUR = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG")  # each corrupts gh's output


class GitHub(Forge):
    signs_commits = True
    takes_suggestions = True

    def __init__(self, repository: str, backoff: float, server: str, token: str) -> None:
        super().__init__(repository, backoff)
        self._env = {name: value for name, value in os.environ.items() if name not in _COLOUR}
        self._env |= {"NO_COLOR": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1"}
        address = urlsplit(server)
        if address.scheme == "https" and address.netloc != "github.com":
            self._env.setdefault("GH_HOST", address.netloc)
        if token:
            self._env |= {"GH_TOKEN": token, "GH_ENTERPRISE_TOKEN": token}

    def send(self, method: str, path: str, body: Json | None) -> Response:
        if not shutil.which("gh"):
            raise DeliveryError("gh is not on PATH; install the GitHub CLI")
        argv = ["gh", "api", "--include", "--method", method, path]
        with tempfile.NamedTemporaryFile("w", prefix="parrot-", suffix=".json") as payload:
            if body is not None:  # from a file, since gh sends its stdin with no length
                json.dump(body, payload)
                payload.flush()
                argv += ["--input", payload.name]
            finished = process.run(argv, env=self._env, timeout=60, label="GitHub")
        if finished.code == _NOT_LOGGED_IN:
            raise DeliveryError("there is no token; set GITHUB_TOKEN in the step's env")
        head, _, text = finished.stdout.text().replace("\r\n", "\n").partition("\n\n")
        if not (status := re.match(r"HTTP/\S+ (\d+)", head)):
            return Response(0, {}, finished.text)
        fields = (line.partition(":") for line in head.splitlines()[1:])
        return Response(int(status[1]), {k.lower(): v.strip() for k, _, v in fields}, text.strip())

    def is_red(self, sha: str) -> bool:
        """Actions reports as check runs, and other CI systems as statuses."""
        runs = self.pages(f"commits/{sha}/check-runs", "check_runs")
        has_failed = any(run["conclusion"] in ("failure", "timed_out") for run in runs)
        return has_failed or super().is_red(sha)

    def merged_pull(self, sha: str) -> Json | None:
        return next((p for p in self.pages(f"commits/{sha}/pulls") if p.get("merged_at")), None)

    def tagged_commit(self, tag: str) -> str | None:
        found = self.find(f"git/ref/tags/{quote(tag)}")
        while found and found["object"]["type"] == "tag":  # an annotated one
            found = self.call("GET", f"git/tags/{found['object']['sha']}")
        return found["object"]["sha"] if found else None

    def may_overwrite(self, comment: Json) -> bool:
        if not self.is_own(comment):
            return False
        login = comment["user"]["login"]
        return bool(self.user) or login == _ACTIONS_BOT or login == self._app_login

    @cached_property
    def _app_login(self) -> str:
        """The REST API does not tell an app's token whose it is, but GraphQL does."""
        query = {"query": "{viewer{login}}"}
        answer, _ = self.retrying(lambda: self._request("POST", "graphql", query))
        return f"{answer['data']['viewer']['login'].removesuffix('[bot]')}[bot]"

    def commit_comments(self, sha: str) -> tuple[str, str]:
        return f"commits/{sha}/comments", "comments"
