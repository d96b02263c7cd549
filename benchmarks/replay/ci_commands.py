"""The checks outside tox that a commit's workflows ran, as shell lines that need no other host."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from replay.charms import FETCHING_COMMAND, Charm
from replay.clones import Clone, git
from replay.styles import Styles

STAND_IN = "license-eye"
_PROSE = r"\.(md|rst)$|wordlist|accept\.txt$"
_RECIPE_STEP = re.compile(
    r"(?m)\b(just|make) ((?:repo )?(?:fast-lint|lint|static|typecheck|unit-tests|unit))\s*$"
)
_RUNS_TERRAFORM_FMT = {
    r"terraform fmt .*-check": ".",
    r"sdcore-github-workflows/\S+/terraform\.yaml|just lint-terraform$": "terraform",
    r"make terraform-check-all": "terraform",
}
"""The steps that run it, and its folder. Some also run `terraform init`, which is left out."""
_MARKDOWN_IN_SHARED_WORKFLOW = "2025-10-29"
"""The day on which operator-workflows' docs_rtd.yaml began to run `make lint-md`."""


@dataclass(frozen=True)
class Command:
    name: str
    line: str
    reads: str
    """A pattern for the paths that can change the result."""
    folder: str = "."


class Workflows:
    """A repository's CI at one commit."""

    def __init__(self, clone: Clone, commit: str, date: str, styles: Styles) -> None:
        self._clone, self._commit, self._date, self._styles = clone, commit, date, styles
        self._files = clone.files(commit)
        grep = "grep", "-hvE", r"^\s*#", commit, "--", ".github/workflows"
        self._text = git(clone.path, *grep, check=False)

    def commands(self) -> list[Command]:
        return [
            *self._terraform(),
            *self._markdownlint(),
            *self._starter_pack(),
            *self._vale(),
            *self._hooks(),
            *self._recipes(),
            *self._operator_workflows(),
        ]

    def _has(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._text, re.MULTILINE))

    def _read(self, path: str) -> str:
        return self._clone.read(self._commit, path) if path in self._files else ""

    def _terraform(self) -> Iterator[Command]:
        for step, folder in _RUNS_TERRAFORM_FMT.items():
            has_folder = folder == "." or any(p.startswith(f"{folder}/") for p in self._files)
            if self._has(step) and has_folder:
                line = "terraform fmt -recursive -check -diff"
                yield Command("terraform fmt", line, r"\.(tf|tfvars|tftest\.hcl)$", folder)
                return

    def _markdownlint(self) -> Iterator[Command]:
        step = r'markdownlint-cli2-action.*\s+with:\s+config: "?([^"\s]+)"?(?:\s+globs: "(.*)")?'
        if found := re.search(step, self._text):
            line = shlex.join(["markdownlint-cli2", "--config", found[1], found[2] or "*.md"])
            yield Command("markdownlint", line, r"\.md$" if found[2] else r"^[^/]*\.md$")
        elif self._has(r"scripts/lint\.sh"):
            for line in re.findall(
                r"(?m)^markdownlint-cli2 [^|\n]*", self._read("scripts/lint.sh")
            ):
                yield Command("markdownlint", line.strip(), r"^[^/]*\.md$")

    def _starter_pack(self) -> Iterator[Command]:
        """Yield the docs recipes, if the Makefile downloads only what it does not find."""
        makefile = self._read("docs/Makefile")
        home = re.search(r"(?m)^(?:SPHINX_?DIR|DEV_DIR)\s*\??= *(\S+)", makefile)
        venv = re.search(r"(?m)^(?:DOCS_)?VENVDIR\s*\??= *(\S+)", makefile)
        is_made_once = re.search(r"(?m)^\$\((DOCS_)?VENVDIR\):$", makefile)
        if not (self._styles.guide and home and venv and is_made_once):
            return
        has_shared = self._has(r"docs_rtd\.yaml")
        has_words = has_shared or self._has(r"documentation-checks\.yaml|make spelling")
        has_markdown = has_shared and self._date > _MARKDOWN_IN_SHARED_WORKFLOW
        recipes = {
            "spelling": has_words,
            "woke": has_words,
            "lint-md": has_markdown or self._has("make lint-md"),
        }
        venv_folder = re.sub(r"\$\(\w+\)", home[1], venv[1])
        for recipe, is_run in recipes.items():
            uses_known_tool = re.search(rf"(?m)^{recipe}: (vale|pymarkdownlnt)-install$", makefile)
            downloads = re.sub(r"(?m)^.*test -[df] .*\|\|.*", "", _recipe(makefile, recipe))
            if is_run and uses_known_tool and not re.search("get_vale|curl|wget|git ", downloads):
                pack = self._styles.starter_pack(self._date, home[1], venv_folder)
                line = f"cp -Rn {shlex.quote(str(pack))}/. . ; make {recipe}"
                yield Command(f"make {recipe}", line, rf"^docs/.*({_PROSE})", "docs")

    def _vale(self) -> Iterator[Command]:
        step = re.search(r"operator-workflows/\S+/docs\.yaml.*((?:\n {4}.*)*)", self._text)
        if not (step and self._styles.packages and "pfe-vale" in self._read(".vale.ini")):
            return
        listed = re.search(r"vale-files: '(\[.*\])'", step[1])
        if step[1].count("vale-") != bool(listed):
            return  # It has settings that are not read here.
        names = json.loads(listed[1]) if listed else ["README.md", "CONTRIBUTING.md", "docs/"]
        names = [name for name in names if any(path.startswith(name) for path in self._files)]
        if names:
            synced = shlex.quote(str(self._styles.synced(self._date)))
            line = f"cp -Rn {synced}/. .vale/styles ; vale --glob='*.md' {shlex.join(names)}"
            reads = rf"^({'|'.join(map(re.escape, names))}|\.vale/).*(?<!\.rst)$"
            yield Command("vale", line, reads)

    def _hooks(self) -> Iterator[Command]:
        """Yield the programs of pre-commit's hooks, since it would clone the hooks themselves."""
        hooks = self._read(".pre-commit-config.yaml") if self._has("pre-commit/action") else ""
        if "id: yamllint" in hooks:
            strict = "--strict " * ("--strict" in hooks)
            yield Command("yamllint", f"yamllint {strict}.", r"\.ya?ml$")

    def _recipes(self) -> Iterator[Command]:
        """Yield the lint, static and unit recipes of a repository that has no tox."""
        grep = "grep", "-lw", "tox", self._commit, "--", "*justfile", "Makefile"
        if {"tox.ini", "tox.toml"} & set(self._files) or git(self._clone.path, *grep, check=False):
            return
        for program, recipe in dict.fromkeys(_RECIPE_STEP.findall(self._text)):
            text = self._read("justfile" if program == "just" else "Makefile")
            body = _recipe(text, recipe.split()[0])
            if not body or FETCHING_COMMAND.search(body) or "terraform" in body:
                continue
            if not Charm(self._clone, self._commit, ".").other_host():
                name = f"{program} {recipe}"
                install = re.search(r"poetry install.*", self._text) if "poetry" in body else None
                line = f"{install[0]} && {name}" if install else name
                yield Command(name, line, r"\.(py|toml|lock)$")

    def _operator_workflows(self) -> Iterator[Command]:
        if not self._has(r"operator-workflows/\S+/test\.yaml"):
            return
        scripts = [path for path in self._files if path.endswith(".sh")]
        if scripts and not self._has("working-directory"):
            yield Command("shellcheck", shlex.join(["shellcheck", "-f", "gcc", *scripts]), r"\.sh$")
        if ".licenserc.yaml" in self._files:
            yield Command(STAND_IN, "license-eye -c .licenserc.yaml header check", r"(?<!\.md)$")


def _recipe(text: str, name: str) -> str:
    """Return a recipe of a Makefile or justfile, with those that it needs or calls."""
    found = re.search(rf"(?m)^{re.escape(name)}(?: [^:\n]*)?:(?!=)(.*)((?:\n[ \t].*)*)", text)
    if not found:
        return ""
    called = re.findall(r"(?:just|make|MAKE\)) ([\w-]+)", found[2])
    rest = text.replace(found[0], "")
    needed = [*re.findall(r"[\w.-]+", found[1]), *called]
    return "\n".join([found[0], *(_recipe(rest, name) for name in needed)])
