"""What a worker clones, whom it gives what, and what it believes."""

import json
import os

import pytest

from parrot._base.errors import Refused, SetupError
from parrot._checks.diagnostics import Diagnostic
from parrot._report.result import Outcome, Result
from parrot._worker import intake
from parrot._worker.fleet import Address, Fleet
from parrot._worker.healing_output import HealingOutput
from parrot._worker.healing_process import HealingProcess
from parrot._worker.reports import Report
from support.world import write_files

TOKEN = "0123456789abcdef0123"


@pytest.mark.parametrize(
    ("pattern", "url", "is_allowed"),
    [
        ("https://git.example/acme/*", "https://git.example/Acme/one.git", True),
        ("git.example/acme", "git@git.example:acme/one.git", True),
        ("git@git.example:acme/*-k8s", "ssh://git@git.example/acme/one-k8s", True),
        (
            "https://other.example, https://git.example/acme/one.git/",
            "https://git.example/acme/one",
            True,
        ),
        ("", "/srv/one", True),
        ("", "https://git.example/acme/one", False),
        ("https://git.example/acme", "https://git.example/acme-evil/one", False),
        ("https://git.example/acme/*", "http://git.example/acme/one", False),
        ("https://git.example", "https://git.example.evil.example/acme/one", False),
        ("https://git.example", "https://git.example:8443/acme/one", False),
        ("https://*.example/acme", "https://evil.test/x.example/acme", False),
    ],
)
def test_the_allowed_list(pattern, url, is_allowed):
    assert Fleet.read({"PARROT_ALLOWED_REPOS": pattern}).allows(Address.parse(url)) is is_allowed


@pytest.mark.parametrize(
    "url",
    [
        "https://git.example/acme/../evil/one",
        "https://git.example/acme/%2e%2e/evil",
        f"https://{TOKEN}@git.example/acme/one",
        f"https://git.example/acme/one?token={TOKEN}",
        f"ssh://git:{TOKEN}@git.example/acme/one",
        "ext::sh -c id",
        "--upload-pack=id",
        "git@-oProxyCommand=id:one",
        "git://git.example/acme/one",
        "acme/one",
    ],
)
def test_a_url_that_git_might_read_otherwise_is_refused(url):
    with pytest.raises(SetupError) as error:
        Address.parse(url)
    assert TOKEN not in str(error.value)


def test_the_token_goes_only_to_its_forge():
    fleet = Fleet.read({"GITEA_TOKEN": TOKEN, "PARROT_FORGE_URL": "https://git.example/code/"})
    host = fleet.host_of(Address.parse("https://git.example/code/acme/one.git"))
    assert (host.repository, host.token, host.is_gitea) == ("acme/one", TOKEN, True)
    for url in ("https://git.example/acme/one", "http://git.example/code/a/b", "/code/acme/one"):
        assert fleet.host_of(Address.parse(url)).git_config == []
    with pytest.raises(SetupError, match="PARROT_FORGE_URL"):
        Fleet.read({"GITEA_TOKEN": TOKEN})


def test_healing_gets_only_the_variables_that_it_needs():
    wanted = {"PATH": "/bin", "PARROT_LLM": "openai/x", "OPENAI_API_KEY": "key", "MINE": "1"}
    withheld = {
        **dict.fromkeys(("GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN"), TOKEN),
        "PIP_INDEX_URL": f"https://user:{TOKEN}@index.example",
        **dict.fromkeys(("PARROT_DATABASE_URL", "PARROT_RULES_TOKEN", "PGPASSWORD"), "x"),
        **dict.fromkeys(("SSH_AUTH_SOCK", "AWS_SECRET_ACCESS_KEY", "GIT_CONFIG_GLOBAL"), "y"),
    }
    fleet = Fleet.read(wanted | withheld)
    assert HealingProcess.of(fleet, None, ["MINE"], "").variables == wanted
    with pytest.raises(SetupError, match="GITHUB_TOKEN"):
        HealingProcess.of(fleet, None, ["GITHUB_TOKEN"], "")


def test_only_the_healers_own_plain_files_are_collected(tmp_path):
    write_files(tmp_path, {"out/report.json": "{}", "out/logs/tox.log": "", "private": "secret"})
    folder = tmp_path / "out"
    assert HealingOutput.collect(folder, os.geteuid()).files == {"report.json": b"{}"}
    with pytest.raises(Refused, match="not a plain file"):
        HealingOutput.collect(folder, os.geteuid() + 1)
    (folder / "fix.patch").symlink_to(tmp_path / "private")
    with pytest.raises(OSError, match="symbolic"):
        HealingOutput.collect(folder, os.geteuid())
    (folder / "fix.patch").unlink()
    os.mkfifo(folder / "fix.patch")
    with pytest.raises(Refused, match="not a plain file"):
        HealingOutput.collect(folder, os.geteuid())


@pytest.mark.parametrize(
    ("found", "failure"),
    [
        (("F401", "`os` imported but unused", "ruff"), "X imported but unused"),
        (("FAILED", "TestError::test_a: AssertionError: 1 != 2", "pytest"), "test_a fails"),
        (("FAILED", "test_a: assert 1 == 2", "pytest"), "test_a fails"),
        (
            ("ERROR", "ImportError: cannot import name 'X' from 'ops' (/tmp/a1/ops.py)", "pytest"),
            "ImportError: cannot import name 'X' from 'ops'",
        ),
    ],
)
def test_a_failure_is_named_without_what_is_particular_to_it(found, failure):
    result = Result(Outcome.UNHEALED, "unit", "one", diagnostics=[Diagnostic("a.py", 1, *found)])
    costs = dict.fromkeys(("llm_calls", "tokens", "tox_runs", "seconds"), 0)
    summary = {"outcome": "unhealed", "crash": "", "checks": [{"folder": "a"}]} | costs
    files = {"report.json": summary, "checks/a/report.json": result.as_data()}
    output = HealingOutput({name: json.dumps(data).encode() for name, data in files.items()})
    assert HealingOutput.unpack(output.packed()).failure == f"unit: {failure}"


def test_a_file_of_repositories_as_people_save_it(tmp_path):
    path, like = tmp_path / "repositories.txt", Report("", "main")
    path.write_bytes(
        b"\xef\xbb\xbf# ours\r\n\r\n https://a.example/o/one\t2/edge # old\r\n'/srv/my charm'"
    )
    assert intake.in_the_file(path, like) == [
        Report("https://a.example/o/one", "2/edge"),
        Report("/srv/my charm", "main"),
    ]
    for data, said in (
        (b"/srv/one\nacme/two\n", "line 2: 'acme/two' is not a repository"),
        ("/srv/one\n".encode("utf-16"), "not UTF-8"),
        (b"# nothing\n", "names no repository"),
    ):
        path.write_bytes(data)
        with pytest.raises(SetupError, match=said):
            intake.in_the_file(path, like)
