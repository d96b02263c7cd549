import pytest

from parrot._python.references import Renames, with_renames
from parrot._python.renames import Comparison, package_of

BODY = "(port):\n    return {'port': port, 'host': 'localhost', 'scheme': 'https'}\n"
CLASS = (
    "class Work:\n    def start(self):\n        return self.run('start', timeout=30, check=True)\n"
)
RENAMED = {"src/conf.py": (f"def render{BODY}", f"def build{BODY}")}
MOVED = {"src/a.py": (f"A = 1\ndef f{BODY}", "A = 1\n"), "src/b.py": (None, f"def f{BODY}")}


def followed(changes, text, path="tests/unit/test_a.py"):
    before, after = (
        {p: s[side] for p, s in changes.items() if s[side] is not None} for side in (0, 1)
    )
    return with_renames(
        text,
        Comparison(before, after, [*after, "tests/unit/utils.py"]).as_seen_from(path),
        package_of(path),
    )


@pytest.mark.parametrize(
    ("changes", "old", "new"),
    [
        (RENAMED, "from conf import render\nrender(1)\n", "from conf import build\nbuild(1)\n"),
        (
            RENAMED,
            "from src.conf import render as r\nr(1)\n",
            "from src.conf import build as r\nr(1)\n",
        ),
        (RENAMED, "import conf\nconf.render(1)\n", "import conf\nconf.build(1)\n"),
        (
            RENAMED,
            "from conf import render\nbuild = render(1)\n",
            "from conf import build as render\nbuild = render(1)\n",
        ),
        (
            MOVED,
            "from a import (\n    A,  # type: ignore\n    f,\n)\n",
            "from a import (\n    A,  # type: ignore\n)\nfrom b import f\n",
        ),
        (MOVED, "from a import f, A  # noqa\n", "from a import A  # noqa\nfrom b import f\n"),
        (
            RENAMED,
            "from conf import render\n__all__ = ['render']\n",
            "from conf import build as render\n__all__ = ['render']\n",
        ),
        (
            RENAMED,
            "from conf import render\nclass A:\n    render = f(render)\n",
            "from conf import build\nclass A:\n    render = f(build)\n",
        ),
        (
            RENAMED,
            "def f():\n    from jinja import render\n    render()\ndef g():\n    from conf import render\n",
            "def f():\n    from jinja import render\n    render()\ndef g():\n    from conf import build as render\n",
        ),
        (RENAMED, "mocker.patch('conf.render')\n", "mocker.patch('conf.build')\n"),
        (RENAMED, "T = 'conf.render'\npatch(T)\n", "T = 'conf.build'\npatch(T)\n"),
        (
            RENAMED,
            "import conf\npatch.object(conf, 'render')\n",
            "import conf\npatch.object(conf, 'build')\n",
        ),
        (RENAMED, "patch.multiple('conf', render=1)\n", "patch.multiple('conf', build=1)\n"),
        (
            RENAMED | {"src/charm.py": ("from conf import render\n", "from conf import build\n")},
            "monkeypatch.setattr('charm.render', f)\n",
            "monkeypatch.setattr('charm.build', f)\n",
        ),
        (
            {"src/a.py": (f"A = 1\ndef f{BODY}", "A = 1\n"), "src/b.py": (None, f"def f{BODY}")},
            "from a import A, f\nf(A)\n",
            "from a import A\nfrom b import f\nf(A)\n",
        ),
        (
            {"src/a.py": (f"A = 1\ndef f{BODY}", "A = 1\n"), "src/b.py": ("", f"def f{BODY}")},
            "import a\n\na.f(1)\npatch.object(a, 'f')\n",
            "import b\n\nb.f(1)\npatch.object(b, 'f')\n",
        ),
        (
            {"src/conf.py": (f"def f{BODY}", None), "src/core/settings.py": (None, f"def f{BODY}")},
            "import conf\nfrom conf import f\nconf.f(f)\npatch('conf.os.getenv')\n",
            "import core.settings\nfrom core.settings import f\ncore.settings.f(f)\npatch('core.settings.os.getenv')\n",
        ),
        (
            {"src/core/a.py": (CLASS, None), "src/core/b.py": (None, CLASS)},
            "import core.a\nfrom core import a\ncore.a.Work(a.Work)\n",
            "import core.b\nfrom core import b\ncore.b.Work(b.Work)\n",
        ),
        (
            {"src/w.py": (CLASS, CLASS.replace("def start", "def launch"))},
            "from w import Work\npatch('w.Work.start')\npatch.object(Work, 'start')\nthread.start()\n",
            "from w import Work\npatch('w.Work.launch')\npatch.object(Work, 'launch')\nthread.start()\n",
        ),
        (
            {"src/w.py": ("PORT = 80\nopen(PORT)\n", "HTTP = 80\nopen(HTTP)\n")},
            "from w import PORT\nprint(PORT, 'PORT')\n",
            "from w import HTTP\nprint(HTTP, 'PORT')\n",
        ),
        (
            {"tests/unit/helpers.py": (f"def render{BODY}", f"def build{BODY}")},
            "from .helpers import render\nrender(1)\n",
            "from .helpers import build\nbuild(1)\n",
        ),
    ],
)
def test_imports_uses_and_mock_targets_follow(changes, old, new):
    assert followed(changes, old) == new


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        (RENAMED, "from jinja import render\nrender(1)\ntemplate.render()\n"),
        (
            RENAMED,
            "import conf\ndef f(conf):\n    conf.render()\nlog('conf.render')  # conf.render\n",
        ),
        ({"src/w.py": ("TIMEOUT = 30\n", "RETRIES = 30\n")}, "from w import TIMEOUT\n"),
        (
            {"src/w.py": ("PORT = 80\nopen(PORT)\n", "TLS = 443\nopen(TLS)\n")},
            "from w import PORT\n",
        ),
        ({"src/w.py": (f"def f{BODY}", f"def g{BODY}def h{BODY}")}, "from w import f\n"),
        ({"src/w.py": (f"def f{BODY}", "def g():\n    return 1\n")}, "from w import f\n"),
        (
            {"src/w.py": (f"def f{BODY}", "def f(:\n"), "src/x.py": (None, f"def f{BODY}")},
            "from w import f\n",
        ),
        (
            {"src/w.py": (f"def f{BODY}", "from x import f\n"), "src/x.py": (None, f"def f{BODY}")},
            "patch('w.f')\n",
        ),
    ],
    ids=[
        "another's",
        "shadowed or text",
        "equal by chance",
        "a new value",
        "two candidates",
        "deleted",
        "broken",
        "still there",
    ],
)
def test_what_only_looks_like_a_rename_is_left_alone(changes, text):
    assert followed(changes, text) == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("secrets", "import secrets\nsecrets.token_hex()\n"),
        ("utils", "from utils import f\n"),
        ("conf", "from conf import Gone\nGone()\n"),
    ],
    ids=["the standard library's", "the tests' own", "a name that it lacks"],
)
def test_a_renamed_module_is_not_taken_for_another(name, text):
    changes = {f"src/{name}.py": (f"def f{BODY}", None), "src/new.py": (None, f"def f{BODY}")}
    assert followed(changes, text) == text


def test_a_name_of_a_library_is_renamed_with_its_import():
    old = "import os\nimport pipes\n\n\ndef f(é, quote):\n    return é + pipes.quote(os.sep) + quote\n"
    new = with_renames(old, Renames({"pipes.quote": "shlex.quote"}))
    assert new == old.replace("pipes", "shlex")
