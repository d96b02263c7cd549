"""Make the new commits of a fix branch, with the signature and the sign-off that are asked for."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from parrot._base.settings import Signing
from parrot._delivery.forges.forge import DeliveryError, Forge, Json
from parrot._delivery.remote import Remote
from parrot._delivery.stack import Layer, Stack
from parrot._workspace.identity import EMAIL, NAME
from parrot._workspace.repo import GitError

_NO_KEY = "give git a user.signingkey, user.name and user.email in an earlier step"


@dataclass(frozen=True)
class Committer:
    remote: Remote
    forge: Forge
    signing: Signing
    staging: str
    """The start of the name of a hidden ref."""

    def commit(self, stack: Stack) -> str:
        """Returns the tip. A commit that is made again keeps its signature and its sign-off."""
        new = [layer for layer in stack.layers if not layer.sha]
        sign = self.signing.signature or any(layer.is_signed for layer in new)
        sign_off = self.signing.sign_off or any(layer.is_signed_off for layer in new)
        if not sign or not new:
            return self._plain(stack, sign_off=sign_off)
        if self.remote.checkout.maybe("config", "user.signingkey"):
            return self._with_a_key(stack, sign_off=sign_off)
        if not self.forge.signs_commits:
            raise DeliveryError(f"this forge signs no commits for parrot; {_NO_KEY}")
        return self._by_the_forge(stack, sign_off=sign_off)

    def _plain(self, stack: Stack, *, sign_off: bool) -> str:
        who = f"{NAME} <{EMAIL}>" if sign_off else ""
        return _chain(
            stack, lambda x, up: stack.repo.commit(x.tree, [up], stack.message(x, up, who))
        )

    def _with_a_key(self, stack: Stack, *, sign_off: bool) -> str:
        """A forge verifies a signature only if the commit names the key's owner."""
        config = self.remote.checkout.settings(r"^(user|gpg)\.")
        name, email = (dict(config).get(key, "") for key in ("user.name", "user.email"))
        if not name or not email:
            raise DeliveryError(f"the signing key has no owner; {_NO_KEY}")
        repo = stack.repo.acting_as(name, email, config)
        who = f"{name} <{email}>" if sign_off else ""

        def make(layer: Layer, parent: str) -> str:
            return repo.commit(layer.tree, [parent], stack.message(layer, parent, who), sign=True)

        try:
            return _chain(stack, make)
        except GitError as error:
            raise DeliveryError(f"the commit could not be signed: {error}") from None

    def _by_the_forge(self, stack: Stack, *, sign_off: bool) -> str:
        """GitHub signs what a bot or an app commits through its API, if no author is given."""
        ref = self.staging + secrets.token_hex(5)
        self.remote.set_refs({ref: self._plain(stack, sign_off=False)})  # which sends the trees

        def post(layer: Layer, parent: str, who: str) -> Json:
            message = stack.message(layer, parent, who)
            body = {"message": message, "tree": layer.tree, "parents": [parent]}
            return self.forge.call("POST", "git/commits", body)

        def make(layer: Layer, parent: str) -> str:
            made = post(layer, parent, "")
            if not made["verification"]["verified"]:
                raise DeliveryError(
                    "GitHub signs commits only for the job's own token or an app's; "
                    f"use one of those, or {_NO_KEY}"
                )
            if sign_off:  # which must name the author, whom only that answer has told
                made = post(layer, parent, f"{made['author']['name']} <{made['author']['email']}>")
            return made["sha"]

        try:
            tip = _chain(stack, make)
            self.forge.call("PATCH", f"git/{ref}", {"sha": tip, "force": True})
            return self.remote.fetch(tip, depth=len(stack.layers) + 1)
        finally:
            with suppress(DeliveryError):
                self.remote.set_refs({ref: ""})


def _chain(stack: Stack, make: Callable[[Layer, str], str]) -> str:
    tip = stack.floor
    for layer in stack.layers:
        tip = layer.sha or make(layer, tip)
    return tip
