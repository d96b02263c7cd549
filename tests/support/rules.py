"""A bare rules repository, and a rule that a model might write."""

from contextlib import contextmanager

from support.github import TOKEN, FakeGitHub
from support.world import write_files

RULE = """\
name: math_ceiling
description: The math module has ceil, and no ceiling.
tags: [whatever]
when:
  - fact: output
    contains: "module 'math' has no attribute 'ceiling'"
    examples:
      - "AttributeError: module 'math' has no attribute 'ceiling'"
then:
  - action: rewrite_code
    params:
      glob: "src/**/*.py"
      pattern: math.ceiling($X)
      replacement: math.ceil($X)
"""


class RulesRepository:
    def __init__(self, world):
        self._world, self.bare = world, world.folder / "rules.git"
        self._url, self._clones = f"file://{self.bare}", 0
        world.git("init", "-q", "--bare", self.bare)
        first = self.clone()
        write_files(first, {"README.md": "Rules\n"})
        for args in (["add", "-A"], ["commit", "-qm", "start"], ["push", "-q", "origin", "HEAD"]):
            world.git(*args, cwd=first)

    def clone(self):
        self._clones += 1
        path = self._world.folder / f"rules{self._clones}"
        self._world.git("clone", "-q", "--depth=1", self._url, path)
        return path

    def files(self, branch="main"):
        return self._world.git("ls-tree", "-r", "--name-only", branch, cwd=self.bare).split()

    def read(self, path):
        return self._world.git("show", f"main:{path}", cwd=self.bare)

    def refuse_pushes(self, ref):
        write_files(
            self.bare,
            {"hooks/update": f'#!/bin/sh\ncase "$1" in {ref}) echo protected; exit 1;; esac\n'},
        )
        (self.bare / "hooks/update").chmod(0o755)

    @contextmanager
    def on_a_forge(self):
        """Later clones have a GitHub URL, which git is told to find on disk."""
        world, forge = self._world, FakeGitHub("acme/rules", self.bare)
        url = "https://github.com/acme/rules.git"
        world.git("config", "--global", f"url.{self._url}.insteadOf", url)
        self._url = url
        world.env |= {"GH_CONFIG_DIR": str(forge.config_dir), "PARROT_RULES_TOKEN": TOKEN}
        try:
            yield forge
        finally:
            forge.close()
