"""Write a repository's workflows, and read the one that `parrot init` adds."""

from pathlib import Path

import yaml

from parrot._cli import setup_problems
from parrot._workflows.reading import read_workflows

PINNED = "acme/parrot@" + "0123456789" * 4
CI = ".github/workflows/ci.yaml"
CHECKOUT, TOX = {"uses": "actions/checkout@v4"}, {"run": "tox -e unit"}


def workflow(*steps, on="pull_request", name="CI", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    job = job if "uses" in job else {"runs-on": "ubuntu-24.04", **job, "steps": [CHECKOUT, *steps]}
    return yaml.safe_dump({"name": name, "on": on, "jobs": {"checks": job}})


class Written:
    def __init__(self, path, said):
        self.path, self.said, self.data = path, said, yaml.safe_load(path.read_text())
        self.heal = self.data["jobs"]["heal"]
        self.copied = [step for step in self.heal["steps"] if step.get("continue-on-error")]
        self.commands = [step.get("run") or step["uses"] for step in self.copied]

    @property
    def watched(self):
        return self.data[True]["workflow_run"]["workflows"]

    def inputs(self, action):
        return next((s["with"] for s in self.heal["steps"] if action in s.get("uses", "")), None)


def problems(commands=()):
    return list(setup_problems.in_the_files(Path.cwd(), read_workflows(Path.cwd()), commands))
