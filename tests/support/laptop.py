"""The whole pipeline, called in the test's process on charms whose envs are shell scripts."""

import json
from contextlib import chdir
from pathlib import Path

import pytest

from parrot._base.options import Collection, Deliver
from parrot._pipeline.pipeline import heal
from parrot._pipeline.request import Charms, OneCheck, Request
from support.scripted import scripted_environ
from support.world import write_files

RULE = """\
name: {env}_rule
description: Mend what starts with {word}.
collection: {env}
when: [{{fact: output, contains: "{word} is here"}}]
then: [{{action: replace_text, params: {{glob: "src/*.py", pattern: "{word}", replacement: "OK"}}}}]
"""


def reporting(*words):
    pattern = "|".join(words)
    as_a_finding = rf"s/:({pattern}).*/:1: X001 \1 is here/"
    return f"! grep -HnE '^({pattern})' src/*.py | sed -E '{as_a_finding}' | grep .\n"


def charm(source, folder="."):
    files = {
        "tox.ini": "[tox]\n",
        "charmcraft.yaml": f"name: {Path(folder).name or 'ports'}\n",
        "envs/lint": reporting("UGLY", "HARD"),
        "envs/unit": reporting("WRONG", "TRICKY"),
        "src/a.py": source,
    }
    return {f"{folder}/{name}": text for name, text in files.items()}


class Laptop:
    def __init__(self, folder):
        self.root, self.out, self.tmp = folder / "repo", folder / "out", folder / "tmp"
        rules = {
            f"rules/{env}_rule.rule.yaml": RULE.format(env=env, word=word)
            for env, word in (("lint", "UGLY"), ("unit", "WRONG"))
        }
        write_files(folder, rules)
        self.tmp.mkdir()
        self.environ = scripted_environ(folder) | {"RUNNER_TEMP": str(self.tmp)}

    def lint(self, deliver=Deliver.LOCAL, command=None, **options):
        """Return the exit code of `parrot lint`."""
        return self._heal(OneCheck(Collection.LINT, self.root, command=command), deliver, options)

    def fix(self, deliver=Deliver.LOCAL, **options):
        """Return the exit code of `parrot fix --all`."""
        with chdir(self.root):
            return self._heal(Charms(every_charm=True), deliver, options)

    def _heal(self, checks, deliver, options):
        self.summary = heal(Request(checks, deliver, self.out, **options), self.environ)
        assert not any(result.crash for result in self.summary.results)
        return self.summary.exit_code

    def once_in_the_checkout(self, command):
        """Return a line for an env, with which a person does something as its first run starts."""
        done = self.tmp.with_name("done")
        return f"[ -e {done} ] || {{ touch {done}; {command}; }}\n"

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def page(self):
        return (self.out / "report.md").read_text()

    def read(self, name):
        return (self.root / name).read_text()


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)
