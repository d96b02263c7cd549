import pytest

from parrot._python.import_edits import with_imports, without_orphans
from parrot._python.imports import Import, imports_of, top_level_imports
from parrot._python.missing_imports import imports_for
from parrot._python.source import Source

NESTED = """\
import os.path, yaml as y
from ..lib import a as b
TEXT = "import json"

def f():
    from ops.testing import State
"""


def test_a_files_imports_are_found_at_any_depth_and_not_in_strings():
    assert [(each.binds, each.loads, each.meaning("p.q")) for each in imports_of(NESTED)] == [
        ("os", "os.path", "os"),
        ("y", "yaml", "yaml"),
        ("b", "..lib", "p.lib.a"),
        ("State", "ops.testing", "ops.testing.State"),
    ]
    assert top_level_imports(Source(NESTED).tree) == imports_of(NESTED)[:3]
    assert imports_of(NESTED + "def (") == []


@pytest.mark.parametrize("text", ["import (", "x = 1", "import os; x = 1", "if x: import os"])
def test_only_an_import_statement_parses_as_an_import(text):
    with pytest.raises(ValueError, match="is not an import"):
        Import.parse([text])


@pytest.mark.parametrize(
    ("text", "statement", "expected"),
    [
        ("import abc\nimport os\n", "import json", "import abc\nimport json\nimport os\n"),
        (
            "import os\n\nimport ops\n",
            "from abc import ABC",
            "import os\nfrom abc import ABC\n\nimport ops\n",
        ),
        ("import ops\n", "import os", "import os\n\nimport ops\n"),
        ("import os", "import ops", "import os\n\nimport ops\n"),
        (
            "from __future__ import annotations\n",
            "import os",
            "from __future__ import annotations\n\nimport os\n",
        ),
        (
            "from typing import cast  # why\n",
            "from typing import Any",
            "from typing import Any, cast  # why\n",
        ),
        ('"""É."""\n\nX = 1\n', "import os", '"""É."""\n\nimport os\n\nX = 1\n'),
        (
            "#!/bin/python\n# Licence\n\ndef f(): ...\n",
            "import os",
            "#!/bin/python\n# Licence\n\nimport os\n\n\ndef f(): ...\n",
        ),
        (
            "import os\nos.chdir(A)\nimport abc\n",
            "import sys",
            "import os\nimport sys\nos.chdir(A)\nimport abc\n",
        ),
        (
            "import urllib.parse\n",
            "import urllib.error",
            "import urllib.error\nimport urllib.parse\n",
        ),
        (
            "from a import (  # one\n    C,  # two\n)\n",
            "from a import B",
            "from a import (  # one\n    B,\n    C,  # two\n)\n",
        ),
        ("import os\n", "import os", "import os\n"),
    ],
)
def test_an_import_goes_where_a_person_would_put_it(text, statement, expected):
    assert with_imports(text, Import.parse(statement)) == expected


@pytest.mark.parametrize("text", ["json = 1\n", "from flask import json\n"])
def test_an_import_never_takes_a_name_that_means_something_else(text):
    with pytest.raises(ValueError, match="already uses"):
        with_imports(text, Import.parse("import json"))


def test_only_imports_that_the_edit_orphaned_are_removed():
    old = "import os, pipes\nimport abc\ntry:\n    import imp\nexcept ImportError:\n    pass\npipes.a(os.b, imp.c)\n"
    new = without_orphans(old, old.replace("pipes.a(os.b, imp.c)", "os.b"))
    assert new == "import os\nimport abc\ntry:\n    pass\nexcept ImportError:\n    pass\nos.b\n"


@pytest.mark.parametrize(
    ("name", "code", "others", "expected"),
    [
        ("json", "json.dumps(1)", [], ["import json"]),
        ("Path", "def f(a: Path): ...", [], ["from pathlib import Path"]),
        ("dataclass", "@dataclass\nclass A: ...", [], ["from dataclasses import dataclass"]),
        ("datetime", "datetime.now()", [], ["from datetime import datetime"]),
        ("datetime", "datetime.timedelta(1)", [], ["import datetime"]),
        ("urllib", "urllib.parse.quote('a')", [], ["import urllib.parse"]),
        ("yaml", "yaml.safe_load('')", ["import yaml"], ["import yaml"]),
        ("Container", "a: Container", ["from ops import Container"], ["from ops import Container"]),
        (
            "datetime",
            "datetime.now()",
            ["import datetime", "from datetime import datetime"],
            ["from datetime import datetime"],
        ),
        ("Container", "a: Container", [], []),
        ("ExecError", "raise ExecError()", [], []),
        ("Field", "a = Field(1)", [], []),
        ("Layer", "Layer()", ["from ops.pebble import Layer", "from keras import Layer"], []),
        ("token", "print(token)", [], []),
        ("secrets", "secrets.get('a')", [], []),
        ("field", "print(field)", [], []),
        ("maths", "maths.ceil(1)", [], []),
        ("Path", "Path()", ["class Path: ..."], []),
        ("json", "def f(json): ...\njson.dumps(1)", [], []),
        ("patch", "patch('a')", [], []),
        ("date", "date.isoformat()", [], []),
        ("date", "date.today()", [], ["from datetime import date"]),
        ("config", "print(config)", ["from lib import config"], []),
        ("config", "config.get('a')", ["import config\nconfig.load()"], []),
        ("relation", "relation.app", ["from lib import relation", "def f(relation): ..."], []),
        ("requests", "requests.get(1)", ["import requests\nrequests.get(2)"], ["import requests"]),
        ("this", "this.s", [], []),
        ("helper", "helper()", ["from charm import helper"], []),
    ],
)
def test_a_missing_import_has_exactly_one_answer_or_none(name, code, others, expected):
    files = {f"src/other{number}.py": Source(text) for number, text in enumerate(others)}
    found = imports_for(name, "src/charm.py", Source(code), [files], is_test=False)
    assert list(map(str, found)) == expected
