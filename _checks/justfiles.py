"""Read a justfile, without running it, for the scripts that just would give to a shell."""

import os
import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parrot._base.command_checks import JUSTFILES
from parrot._checks.commands import UNKNOWN, option_values
from parrot._checks.script_inputs import SHEBANG, Script, Surroundings
from parrot._checks.shell_words import output_of

_FILE_OPTIONS, _FOLDER_OPTIONS = ("-f", "--justfile"), ("-d", "--working-directory")
_RUNS_NO_RECIPE = {"--list", "-l", "--show", "-s", "--fmt", "--summary", "--dump", "--evaluate"}
_STRING = r"""'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
_TOKEN = re.compile(rf"{_STRING}|#.*|[\w-]+|\S")
_ITEM = re.compile(r"(?m)^(?P<head>[^\s#](?:\\\n|.)*)(?P<body>(?:\n+[ \t].*)*)")
_ASSIGNMENT = re.compile(r"(?s)(?:(?P<kind>export|alias|set) +)?(?P<name>[\w-]+) *:=(?P<value>.*)")
_FILE = re.compile(
    r"(?:import\??|mod\?? +(?P<module>[\w-]+)) *(?:['\"](?P<path>.*)['\"])? *(?:#.*)?"
)
_RECIPE = re.compile(
    rf"(?s)@?(?P<name>[\w-]+)(?P<parameters>(?:{_STRING}|[^:])*+):(?P<needs>[^#]*)"
)
_PARAMETER = re.compile(rf"([*+]?)(\$?)([\w-]+)(?: *= *({_STRING}|\(.*?\)|[\w-]+))?")


def just_scripts(args: Sequence[str], cwd: Path, around: Surroundings) -> Iterator[Script]:
    """Yield the scripts that `just` runs with these arguments, dependencies first."""
    words, options, given = list(args), list[str](), dict[str, str]()
    while words and (words[0].startswith("-") or "=" in words[0]):
        word = words.pop(0)
        if word == "--set" and words[1:]:
            word = f"{words.pop(0)}={words.pop(0)}"
        if not word.startswith("-"):
            name, _, value = word.partition("=")
            given[name] = value
        options += (
            [word, words.pop(0)] if words and word in _FILE_OPTIONS + _FOLDER_OPTIONS else [word]
        )
    start = cwd
    if words and "/" in words[0]:
        folder, _, words[0] = words[0].rpartition("/")
        start = cwd / folder
    named = [cwd / name for name in option_values(options, *_FILE_OPTIONS)]
    usual = (folder / name for folder in (start, *start.parents) for name in JUSTFILES)
    path = next((each for each in named or usual if around.read(each) is not None), None)
    if path and _RUNS_NO_RECIPE.isdisjoint(options):
        folders = [cwd / name for name in option_values(options, *_FOLDER_OPTIONS)]
        justfile = _Justfile(Path(os.path.normpath(path)), around, given, *folders[-1:])
        yield from justfile.run(
            [part for word in words[:1] for part in word.split("::")] + words[1:]
        )


@dataclass(frozen=True)
class _Recipe:
    parameters: str
    needs: str
    body: str
    attributes: str


class _Justfile:
    """The variables, recipes and modules of a justfile, and of those that it imports."""

    def __init__(
        self, path: Path, around: Surroundings, given: Mapping[str, str], folder: Path | None = None
    ) -> None:
        """Take the variables from just's command line as `given`."""
        self._path, self._around, self._given = path, around, given
        self._folder = folder or path.parent
        self.recipes: dict[str, _Recipe] = {}
        self._definitions: dict[str, dict[str, str]] = {"": {}, "set": {}, "alias": {}}
        self._exported: set[str] = set()
        self._modules: dict[str, list[Path]] = {}
        self._files: set[Path] = set()
        self._evaluating: set[str] = set()
        self._ran: set[tuple[str, ...]] = set()
        self._read(path)

    def _read(self, path: Path) -> None:
        """Read a file and then its imports, whose definitions give way to its own."""
        self._files.add(path)
        attributes, imports = "", []
        text = self._around.budget.spend(self._around.read(path) or "")
        for item in _ITEM.finditer(text.replace("\r\n", "\n")):
            head = item["head"].replace("\\\n", " ")
            assignment, file = _ASSIGNMENT.fullmatch(item[0]), _FILE.fullmatch(head)
            recipe = _RECIPE.match(head)
            if assignment:
                kind, name = assignment["kind"] or "", assignment["name"]
                self._exported.update([name] if kind == "export" else [])
                self._definitions[kind.replace("export", "")].setdefault(name, assignment["value"])
            elif file and file["module"]:
                name = file["path"] or file["module"]
                usual = (
                    name,
                    f"{name}.just",
                    f"{name}/mod.just",
                    *(f"{name}/{f}" for f in JUSTFILES),
                )
                self._modules[file["module"]] = [path.parent / each for each in usual]
            elif file and file["path"]:
                imports.append(Path(os.path.normpath(path.parent / file["path"])))
            elif head.startswith("set ") and head.split()[1:]:
                self._definitions["set"].setdefault(head.split()[1], "true")
            elif recipe and not re.search(r"\b(windows|macos)\b", attributes):
                body = textwrap.dedent(item["body"]).strip("\n")
                found = _Recipe(recipe["parameters"], recipe["needs"], body, attributes)
                self.recipes.setdefault(recipe["name"], found)
            attributes = attributes + head if head.startswith("[") else ""
        for each in imports:
            if each not in self._files:
                self._read(each)

    def run(self, words: list[str]) -> Iterator[Script]:
        """Yield the scripts of the recipes that these words name, with their arguments."""
        words = list(filter(None, words[:1])) + words[1:] or list(self.recipes)[:1]
        while words:
            name = words.pop(0)
            name = "".join(self._definitions["alias"].get(name, name).split()[:1])
            paths = self._modules.get(name, ())
            module = next((path for path in paths if self._around.read(path) is not None), None)
            if module and module != self._path:
                yield from _Justfile(module, self._around, {}).run(words)
            if name not in self.recipes:
                return
            parameters = _PARAMETER.findall(self.recipes[name].parameters)
            count = len(words) if any(many for many, *_ in parameters) else len(parameters)
            yield from self._scripts(name, words[:count])
            del words[:count]

    def _scripts(self, name: str, args: Sequence[str]) -> Iterator[Script]:
        recipe = self.recipes.get(name)
        if not recipe or (name, *args) in self._ran or len(self._ran) > len(self.recipes) * 10:
            return
        self._ran.add((name, *args))
        scope, exported, arguments = dict[str, str](), set(self._exported), [name, *args]
        for index, (many, dollar, parameter, default) in enumerate(
            _PARAMETER.findall(recipe.parameters)
        ):
            given = args[index:] if many else args[index : index + 1]
            scope[parameter] = " ".join(given) if given else self._evaluate(default, scope)
            exported.update([parameter] if dollar else [])
            arguments += [scope[parameter]] if default and not given else []
        if self._is_set("export"):
            exported |= {*scope, *self._definitions[""]}
        variables = self._of_dotenv() | {each: self._variable(each, scope) for each in exported}
        before, _, after = recipe.needs.partition("&&")
        yield from self._dependencies(before, scope)
        body = re.sub(r"\{\{(.*?)\}\}", lambda found: self._evaluate(found[1], scope), recipe.body)
        folder, shell = self._folder_of(recipe), SHEBANG.match(body)
        if shell:
            yield Script(body, folder, variables, arguments, shell[1])
        elif body.startswith("#!") or "[script" in recipe.attributes:
            yield Script(UNKNOWN, folder)
        else:
            options = re.sub(r"[\"',]", " ", self._definitions["set"].get("shell", ""))
            for line in re.sub(r"\\\n\s*", "", body).splitlines():
                text = line.lstrip("@- \t")
                can_fail = "-" not in line.removesuffix(text)
                yield Script(text, folder, variables, arguments, options, can_fail)
        yield from self._dependencies(after, scope)

    def _dependencies(self, text: str, scope: Mapping[str, str]) -> Iterator[Script]:
        tokens = _TOKEN.findall(text)
        while tokens:
            name, args = tokens.pop(0), []
            if name == "(" and tokens:
                name = tokens.pop(0)
                while tokens and tokens[0] != ")":
                    args.append(self._expression(tokens, scope))
            if name in self._modules and tokens[:2] == [":", ":"]:
                yield from self.run([name, *tokens[2:3]])
                del tokens[:3]
            yield from self._scripts(name, args)

    def _is_set(self, setting: str) -> bool:
        return self._definitions["set"].get(setting, "").strip().startswith("true")

    def _of_dotenv(self) -> dict[str, str]:
        """Return the variables that a `.env` file sets, without their values, which are private."""
        is_loaded = self._is_set("dotenv-load") and self._around.environ is not None
        text = self._around.read(self._folder / ".env") if is_loaded else None
        return dict.fromkeys(re.findall(r"(?m)^(?:export )?(\w+) *=", text or ""), UNKNOWN)

    def _folder_of(self, recipe: _Recipe) -> Path:
        own = re.search(rf"working-directory[:(] *({_STRING})", recipe.attributes)
        setting = self._definitions["set"].get("working-directory", "")
        folders = (self._evaluate(each, {}) for each in (setting, own[1] if own else ""))
        is_elsewhere = "no-cd" in recipe.attributes and self._folder != self._around.root
        return Path(os.path.normpath(self._folder.joinpath(*folders, UNKNOWN * is_elsewhere)))

    def _variable(self, name: str, scope: Mapping[str, str]) -> str:
        if name in scope or name in self._given:
            return {**self._given, **scope}[name]
        if name in self._evaluating or name not in self._definitions[""]:
            return UNKNOWN
        self._evaluating.add(name)
        value = self._evaluate(self._definitions[""][name], {})
        self._evaluating.remove(name)
        return self._around.budget.spend(value)

    def _evaluate(self, text: str, scope: Mapping[str, str]) -> str:
        tokens = [token for token in _TOKEN.findall(text) if token[0] != "#"]
        value = self._expression(tokens, scope) if tokens else ""
        return UNKNOWN if tokens else value

    def _expression(self, tokens: list[str], scope: Mapping[str, str]) -> str:
        """Take one expression off the tokens, and return its value."""
        token = tokens.pop(0) if tokens else UNKNOWN
        if token[0] == "`":
            value = output_of(token[1:-1], self._folder, self._around)
        elif token[0] in "'\"":
            value = UNKNOWN if token[0] == '"' and "\\" in token else token[1:-1]
        elif token == "(":
            value = "".join(self._arguments(tokens, scope))
        elif tokens[:1] == ["("]:
            del tokens[0]
            value = self._function(token, self._arguments(tokens, scope))
        else:
            value = self._variable(token, scope)
        if tokens[:1] in (["+"], ["/"]):
            return value + tokens.pop(0).strip("+") + self._expression(tokens, scope)
        return value

    def _arguments(self, tokens: list[str], scope: Mapping[str, str]) -> list[str]:
        args = []
        while tokens and tokens[0] != ")":
            args.append(self._expression(tokens, scope))
            if tokens[:1] == [","]:
                del tokens[0]
        del tokens[:1]
        return args

    def _function(self, name: str, args: Sequence[str]) -> str:
        match name.removesuffix("ectory"), args:
            case "justfile_dir", []:
                return str(self._path.parent)
            case "justfile", []:
                return str(self._path)
            case "just_executable", []:
                return "just"
            case "require" | "which", [program]:
                return program
            case "quote", [text]:
                return shlex.quote(text)
            case "env" | "env_var" | "env_var_or_default", [variable, *default]:
                value = self._around.variable(variable)
                return "".join(default) if value is None else value
            case _:
                return UNKNOWN
