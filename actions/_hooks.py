"""The action that has pre-commit run those of its hooks that only check in their fixing form."""

import shlex
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import yaml

from parrot._base.errors import Refused
from parrot._checks.commands import Command, option_values, parse_command
from parrot._gate.site import Site
from parrot.actions._harmless import keep_harmless_edits

type _Hook = dict[str, Any]


def fix_hooks(site: Site) -> None:
    """Run the failed hooks as fixers. pre-commit knows their pinned versions and their files."""
    failed = {each.code for each in site.log.diagnostics if each.tool == "pre-commit"}
    before = site.snapshot()
    for call in (each for each in site.red_commands if each.calls("pre-commit")):
        settings = _fixing_settings(_settings_of(call, site), failed)
        if settings["repos"]:
            file = site.toolchain.scratch / "fixing-hooks.yaml"
            file.write_text(yaml.safe_dump(settings), encoding="utf-8")
            site.toolchain.run(call, [*(call.args or ["run"]), f"--config={file}"])
    keep_harmless_edits(site, before, site.is_source_edit)


def _settings_of(call: Command, site: Site) -> dict[str, Any]:
    named = [(call.cwd or site.path) / each for each in option_values(call.args, "-c", "--config")]
    file = [site.workspace.root / ".pre-commit-config.yaml", *named][-1]
    try:
        return yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise Refused(f"{file.name} cannot be read: {error}") from None


def _fixing_settings(settings: dict[str, Any], failed: Collection[str]) -> dict[str, Any]:
    """Return pre-commit's settings with only the failed hooks that can be made to fix."""
    repos = []
    for repo in settings["repos"]:
        hooks = [_fixing(hook) for hook in repo["hooks"] if hook["id"] in failed]
        if any(hooks):
            repos.append(repo | {"hooks": list(filter(None, hooks))})
    return settings | {"repos": repos, "fail_fast": False}


def _fixing(hook: _Hook) -> _Hook | None:
    """Return a hook in its fixing form. One from another repository is known only by its id."""
    start = parse_command("", hook.get("entry") or hook["id"].replace("ruff-", "ruff "))
    if not start or not start.checker or not start.checker.fixing or start.checker.generates:
        return None
    call = replace(start, args=(*start.args, *map(str, hook.get("args", ()))))
    if call.rewrites_files:
        return None
    args = list(start.checker.fixing(call.args))
    if "entry" in hook:
        return hook | {"entry": shlex.join(call.program), "args": args}
    return hook | {"args": [each for each in args if each not in start.args]}
