"""Describe the engine's actions, tools and marks to the layers below it, and call them."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from pydantic import TypeAdapter, ValidationError

from parrot._base.options import Collection
from parrot._gate.site import Site

type Function = Callable[..., Any]


class Permission(Enum):
    """The callers that may use a tool. An LLM also needs a rule that lists the tool."""

    ANY_LLM = auto()
    ITEST_LLM = auto()
    NO_LLM = auto()
    """Only a deterministic rule may call the tool."""


@dataclass(frozen=True)
class Mark:
    """The options of a collection's `@parrot.mark` that parrot reads itself."""

    tags: Sequence[str] = ()
    explorable: bool = False
    hint: str = ""


@dataclass(frozen=True)
class Registries:
    """The actions, tools and marks that are registered with the engine, by name."""

    actions: Mapping[str, Function] = field(default_factory=dict)
    tools: Mapping[str, Function] = field(default_factory=dict)
    permissions: Mapping[str, Permission] = field(default_factory=dict)
    vetted: frozenset[str] = frozenset()
    """The actions that a learned rule may use."""
    marks: Mapping[str, Mark] = field(default_factory=dict)

    def tools_for_llm(self, collection: str) -> set[str]:
        allowed = {Permission.ANY_LLM}
        if collection == Collection.ITEST:
            allowed.add(Permission.ITEST_LLM)
        return {name for name in self.tools if self._permission(name) in allowed}

    @property
    def steps(self) -> dict[str, Function]:
        """The functions that a deterministic rule's `then` may name."""
        return {**self.tools, **self.actions}

    @property
    def reserved(self) -> set[str]:
        """The names of the built-in steps, which a newly learned Python action may not take."""
        own = (name for name in self.tools if self._permission(name) is Permission.NO_LLM)
        return {*self.actions, *own}

    def mark(self, collection: str) -> Mark:
        return self.marks.get(collection, Mark())

    def _permission(self, name: str) -> Permission:
        return self.permissions.get(name, Permission.ANY_LLM)


def parameters(function: Function) -> inspect.Signature:
    """Return the signature that a rule or an LLM sees, which lacks a first parameter `site`."""
    signature = inspect.signature(function, eval_str=True, locals={"Site": Site})
    own = list(signature.parameters.values())
    return signature.replace(parameters=own[1:] if _takes_site(function) else own)


def typed_params(action: Function, params: Mapping[str, Any]) -> dict[str, Any]:
    """Convert params to the types in the action's annotations, or raise ValueError."""
    typed = dict(params)
    for name, parameter in inspect.signature(action).parameters.items():
        if name in params and parameter.annotation is not parameter.empty:
            try:
                typed[name] = TypeAdapter(parameter.annotation).validate_python(params[name])
            except ValidationError as error:
                raise ValueError(f"{name}: {error.errors()[0]['msg']}") from None
    return typed


def bound(name: str, function: Function, site: Site) -> Function:
    """Return an action or a tool with its `site` filled in.

    It runs in the charm's folder of the private copy, so a relative path never means the checkout.
    """

    @functools.wraps(function)
    def call(**arguments: Any) -> Any:
        with chdir(site.path):
            return function(site, **arguments) if _takes_site(function) else function(**arguments)

    call.__name__ = name
    vars(call)["__signature__"] = parameters(function)
    return call


def _takes_site(function: Function) -> bool:
    return next(iter(inspect.signature(function).parameters), None) == "site"
