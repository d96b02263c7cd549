"""Gitea and Forgejo, over HTTP. The token travels in a header and nowhere else."""

import http.client
import json
import random
import time
import urllib.error
import urllib.request
from urllib.parse import quote

from parrot._delivery.forges.forge import DeliveryError, Forge, Json, Response, is_a_bot

_MOST_COLLISIONS = 20
NEEDS_A_USER = (
    "on this forge a job's own token cannot open a pull request; create a token for a user with "
    "write access, and give it as the action's `token` or as GITEA_TOKEN"
)


class Gitea(Forge):
    page_size_key = "limit"

    def __init__(self, repository: str, backoff: float, server: str, token: str) -> None:
        super().__init__(repository, backoff)
        self._api = f"{server}/api/v1"
        self._token = token

    def send(self, method: str, path: str, body: Json | None) -> Response:
        """Of two edits to one text at the same moment, Gitea refuses the second."""
        for _ in range(_MOST_COLLISIONS):
            response = self._send_once(method, path, body)
            if response.status not in (400, 409) or "already changed" not in response.body:
                return response
            time.sleep(random.uniform(0, 0.5))
        return self._send_once(method, path, body)

    def _send_once(self, method: str, path: str, body: Json | None) -> Response:
        if not self._token:
            raise DeliveryError(
                "there is no token; set GITEA_TOKEN or GITHUB_TOKEN in the step's env"
            )
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self._api}/{path}", data, headers, method=method)
        request.add_unredirected_header("Authorization", f"token {self._token}")
        try:
            try:
                answer = urllib.request.urlopen(request, timeout=60)
            except urllib.error.HTTPError as error:
                answer = error
            with answer:
                fields = {name.lower(): value for name, value in answer.headers.items()}
                return Response(answer.status or 0, fields, answer.read().decode(errors="replace"))
        except (OSError, http.client.HTTPException) as error:
            return Response(0, {}, str(error))

    def merged_pull(self, sha: str) -> Json | None:
        return self.find(f"commits/{sha}/pull")

    def tagged_commit(self, tag: str) -> str | None:
        found = self.find(f"tags/{quote(tag)}")
        return found["commit"]["sha"] if found else None

    def commit_comments(self, sha: str) -> None:
        return None

    def why_no_pull(self, error: DeliveryError) -> DeliveryError:
        if error.status not in (403, 404) or (self.user and not is_a_bot(self.user)):
            return error
        return DeliveryError(NEEDS_A_USER, error.status)
