"""Rewrite tests that were written for Scenario 6, for Scenario 7 and ops.testing.

A call of one of the library's classes is known by its import. A method such as `.replace` could be
anyone's, so it is rewritten only if the failure or an assignment shows what the object is.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

from parrot._python.import_edits import with_imports
from parrot._python.imports import Import
from parrot._python.ops_actions import with_actions_upgraded
from parrot._python.references import Renames, with_renames
from parrot._python.source import Source
from parrot._python.syntax import FUNCTIONS

_MODULES = ("scenario", "scenario.state", "scenario.context", "ops.testing")
_RELATIONS = ("Relation", "PeerRelation", "SubordinateRelation")
_KEYWORDS = {
    "State": {"storage": "storages", "stored_state": "stored_states"},
    "Container": {"service_status": "service_statuses"},
    "Mount": {"src": "source"},
    **{name: {"relation_id": "id"} for name in _RELATIONS},
}
_BY_KEYWORD_ONLY = {"Mount": ("location", "source"), "Container": ("", "can_connect")}
_NEW_FIELDS = _KEYWORDS["State"] | _KEYWORDS["Container"] | {"relation_id": "id"}
_FIELDS = {
    *("config", "relations", "networks", "containers", "storages", "opened_ports", "leader"),
    *("model", "secrets", "resources", "planned_units", "deferred", "stored_states", "name"),
    *("app_status", "unit_status", "workload_version", "can_connect", "layers", "mounts"),
    *("service_statuses", "execs", "exec_mock", "notices", "endpoint", "interface", "id"),
    *("local_app_data", "local_unit_data", "remote_app_name", "remote_app_data", "limit"),
    *("remote_units_data", "remote_unit_data", "peers_data", "owner", "label", *_NEW_FIELDS),
}
_PLAIN_EVENTS = {
    *("install", "start", "stop", "remove", "update_status", "config_changed", "upgrade_charm"),
    *("pre_series_upgrade", "post_series_upgrade", "leader_elected"),
    *("collect_app_status", "collect_unit_status"),
}
_EVENTS = {
    "pebble_ready_event": "pebble_ready",
    "rotate_event": "secret_rotate",
    **{f"{kind}_event": f"storage_{kind}" for kind in ("attached", "detaching")},
    **{
        f"{k}_event": f"relation_{k}"
        for k in ("created", "joined", "changed", "departed", "broken")
    },
}
_REPLACE = "dataclasses.replace("
_EVENT_OPTIONS = {"remote_unit_id": "remote_unit"}
_CLASS = r"(?:State|Container|(?:Peer|Subordinate)?Relation|Secret|Storage|Model)"
_SIGN_OF_A_CONTEXT = r"""event from `ctx\.on`|\w_event['"]|['"]manager['"]|type "_Event\""""


def with_ops_testing_upgraded(text: str, errors: Mapping[int, Sequence[str]]) -> str:
    """Rewrite one file. `errors` has the failure's messages for it, by line."""
    source = Source.parse(text)
    if not source:
        return text
    upgrade = _Upgrade(source, errors)
    for call in source.nodes(ast.Call):
        upgrade.update_call(call)
    for attribute in source.nodes(ast.Attribute):
        upgrade.update_attribute(attribute)
    for item in source.nodes(ast.Subscript):
        upgrade.update_lookup(item)
    new = source.edited()
    if new.count(_REPLACE) > text.count(_REPLACE):
        new = with_imports(new, [Import("", "dataclasses")])
    new = with_actions_upgraded(new, _MODULES)
    return with_renames(new, Renames({f"{m}.ExecOutput": f"{m}.Exec" for m in _MODULES}))


class _Upgrade:
    """Queues the edits for one file."""

    def __init__(self, source: Source, errors: Mapping[int, Sequence[str]]) -> None:
        self._source, self._errors = source, errors
        self._assignments = source.nodes(ast.Assign)
        made = (each for each in self._assignments if self._class_of(each.value) == "Context")
        self._contexts = {ast.unparse(target) for each in made for target in each.targets}
        self._contexts |= {
            ast.unparse(node.value)
            for node in source.nodes(ast.Attribute)
            if node.attr in ("run", "manager") and self._is_reported(node, _SIGN_OF_A_CONTEXT)
        }

    def _is_reported(self, node: ast.AST, pattern: str) -> bool:
        """Return whether an error on the node's statement matches the pattern."""
        messages = (m for n in self._source.lines_around(node) for m in self._errors.get(n, ()))
        return any(re.search(pattern, message) for message in messages)

    def _lacks(self, node: ast.Attribute, classes: str = _CLASS) -> bool:
        """Return whether Python, mypy or pyright said that such a class lacks the attribute."""
        name = rf"""['"]{node.attr}['"]"""
        said = rf"""['"]{classes}['"].* no attribute {name}|{name} for class "{classes}\""""
        return self._is_reported(node, said)

    def _class_of(self, node: ast.AST | None) -> str:
        """Return the library's class that the node calls, or "" for any other node."""
        if not isinstance(node, ast.Call):
            return ""
        module, _, name = self._source.full_name(node.func).rpartition(".")
        return name if module in _MODULES else ""

    def _made_by(self, node: ast.expr) -> ast.Call | None:
        """Return the call that the node is, or that is the only value of its variable."""
        if isinstance(node, ast.Call):
            return node
        scope = self._function_of(node)
        if not isinstance(node, ast.Name):
            return None
        if scope and node.id not in self._source.assigned_in(scope):
            scope = None
        values = [
            each.value
            for each in self._assignments
            if self._function_of(each) is scope and node.id in map(ast.unparse, each.targets)
        ]
        return values[0] if len(values) == 1 and isinstance(values[0], ast.Call) else None

    def _kind_of(self, node: ast.expr) -> str:
        return self._class_of(self._made_by(node))

    def _function_of(self, node: ast.AST) -> ast.AST | None:
        return self._source.enclosing(node, FUNCTIONS)

    def update_call(self, call: ast.Call) -> None:
        self._update_arguments(call, self._class_of(call))
        match call.func:
            case ast.Attribute(owner, "run" | "manager") if ast.unparse(owner) in self._contexts:
                self._update_run(call, call.func)
            case ast.Attribute(_, "replace") if self._lacks(call.func) and _sets_fields(call):
                self._update_replace(call, call.func)

    def _update_arguments(self, call: ast.Call, kind: str) -> None:
        source = self._source
        for argument, name in zip(call.args, _BY_KEYWORD_ONLY.get(kind, ()), strict=False):
            if name and not isinstance(argument, ast.Starred):
                source.insert(source.span(argument)[0], f"{name}=")
        for keyword in call.keywords:
            new = _KEYWORDS.get(kind, {}).get(keyword.arg or "")
            if new:
                source.rename_keyword(keyword, new)
            elif (kind, keyword.arg) == ("Container", "exec_mock"):
                self._update_execs(keyword)
            elif (kind, keyword.arg) == ("Secret", "contents") and not call.args:
                self._update_contents(call, keyword)

    def _update_contents(self, call: ast.Call, keyword: ast.keyword) -> None:
        """Rewrite a secret with one revision. Of several, nothing shows which is tracked."""
        match keyword.value:
            case ast.Dict([ast.Constant()], [content]):
                self._source.replace(keyword, f"tracked_content={self._source.code(content)}")
                for revision in (each for each in call.keywords if each.arg == "revision"):
                    self._source.remove_keyword(call, revision)

    def _update_execs(self, keyword: ast.keyword) -> None:
        """Turn `{command: ExecOutput(...)}` into `{Exec(command, ...)}`."""
        source, mocks = self._source, keyword.value
        if not isinstance(mocks, ast.Dict) or not mocks.keys:
            return
        pairs = [
            (key, value)
            for key, value in zip(mocks.keys, mocks.values, strict=True)
            if key and isinstance(value, ast.Call) and not value.args
            if self._class_of(value) in ("ExecOutput", "Exec")
        ]
        if len(pairs) == len(mocks.keys):
            source.rename_keyword(keyword, "execs")
            for command, call in pairs:
                inside = source.text.index("(", source.span(call.func)[1]) + 1
                source.replace((source.span(command)[0], source.span(call)[0]), "")
                comma = ", " if call.keywords else ""
                source.insert(inside, source.code(command) + comma)

    def _update_run(self, call: ast.Call, method: ast.Attribute) -> None:
        source, keywords = self._source, {each.arg: each.value for each in call.keywords}
        if len(call.args) + len(keywords) != 2 or not keywords.keys() <= {"event", "state"}:
            return
        event = call.args[0] if call.args else keywords["event"]
        new = self._event(event)
        if new:
            source.replace(event, f"{source.code(method.value)}.on.{new}")
        if method.attr == "manager":
            source.replace((source.span(method.value)[1], source.span(method)[1]), "")

    def _event(self, node: ast.expr) -> str:
        """Return what follows `ctx.on.` for an event in the old form, or "" if it is not known."""
        code = self._source.code
        match node:
            case ast.Constant(str(name)) if name.replace("-", "_") in _PLAIN_EVENTS:
                return f"{name.replace('-', '_')}()"
            case ast.Attribute() as event:
                options = []
            case ast.Call(ast.Attribute() as event, [], options):
                pass
            case _:
                return ""
        method = self._method_for(event)
        if not method or not all(each.arg in _EVENT_OPTIONS for each in options):
            return ""
        rest = (f"{_EVENT_OPTIONS[each.arg or '']}={code(each.value)}" for each in options)
        return f"{method}({', '.join([code(event.value), *rest])})"

    def _method_for(self, event: ast.Attribute) -> str:
        """Return the event's method on `ctx.on`. Relations and secrets share `changed_event`."""
        if event.attr != "changed_event":
            return _EVENTS.get(event.attr, "")
        kind = self._kind_of(event.value)
        if kind == "Secret" or self._lacks(event, "Secret"):
            return "secret_changed"
        return _EVENTS[event.attr] if kind in _RELATIONS or self._lacks(event) else ""

    def _update_replace(self, call: ast.Call, method: ast.Attribute) -> None:
        source = self._source
        start, owner_end = source.span(method)[0], source.span(method.value)[1]
        closing, _, _ = source.text[owner_end : source.span(method)[1]].rpartition(".")
        inside = source.text.index("(", source.span(method)[1]) + 1
        source.insert(start, _REPLACE)
        source.replace((owner_end + len(closing), inside), ", ")
        for keyword in call.keywords:
            if keyword.arg in _NEW_FIELDS:
                source.rename_keyword(keyword, _NEW_FIELDS[keyword.arg])
            elif keyword.arg == "exec_mock":
                self._update_execs(keyword)

    def update_attribute(self, node: ast.Attribute) -> None:
        if node.attr not in _NEW_FIELDS:
            return
        is_known = node.attr in _KEYWORDS.get(self._kind_of(node.value), {})
        is_reported = self._lacks(node) or (
            node.attr == "relation_id" and self._is_reported(node, r"use \.id instead")
        )
        if is_known or (is_reported and self._is_unambiguous(node)):
            self._source.rename_attribute(node, _NEW_FIELDS[node.attr])

    def _is_unambiguous(self, node: ast.Attribute) -> bool:
        """Return whether the statement takes this attribute from only one object."""
        lines = self._source.lines_around(node)
        alike = (each for each in self._source.nodes(ast.Attribute) if each.attr == node.attr)
        return len({ast.unparse(each) for each in alike if each.lineno in lines}) == 1

    def update_lookup(self, node: ast.Subscript) -> None:
        """Rewrite `out.relations[0]`, the first of the list that went in, which is now a set."""
        match node:
            case ast.Subscript(
                ast.Attribute(state, "relations" | "containers" as field), ast.Constant(int(index))
            ) if self._is_reported(node, "'frozenset' object is not subscriptable"):
                lists = list(self._lists_given(node, field))
                if len(lists) == 1 and index < len(lists[0]):
                    item, source = lists[0][index], self._source
                    getter = (
                        "get_relation({}.id)" if field == "relations" else "get_container({}.name)"
                    )
                    source.replace(node, f"{source.code(state)}.{getter.format(source.code(item))}")

    def _lists_given(self, node: ast.AST, field: str) -> Iterator[Sequence[ast.expr]]:
        """Yield each list that the test passes for the field. One not of plain names is empty."""
        for each in ast.walk(self._function_of(node) or ast.Module([], [])):
            if isinstance(each, ast.keyword) and each.arg == field:
                items = each.value.elts if isinstance(each.value, ast.List) else []
                yield items if all(isinstance(item, ast.Name) for item in items) else []


def _sets_fields(call: ast.Call) -> bool:
    return not call.args and bool(call.keywords) and all(e.arg in _FIELDS for e in call.keywords)
