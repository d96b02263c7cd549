"""Which cause is named for a failed job."""

import pytest

from parrot._ci.causes import Kind, cause_of
from support.failed_jobs import (
    CASES,
    DEBUG_LOG,
    DROPPED,
    PULL,
    UV_503,
    WAIT,
    checkout,
    jubilant_status,
    read,
    stamped,
    step,
    suite,
    tox_run,
)

LOST = "The hosted runner lost communication with the server. Anything can cause this."
LIMIT = "The job has exceeded the maximum execution time of 2h0m0s"
CANCELLED = "The operation was canceled."


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named(name):
    text, kind, words = CASES[name]
    cause = cause_of(read(stamped(text)))
    assert (cause.kind, words in cause.summary) == (kind, True), cause
    assert len(cause.lines) <= 8 and "\n" not in cause.summary
    assert cause_of(read(text)) == cause


def test_a_failed_hook_is_shown_with_the_charms_own_frame():
    lines = cause_of(read(DEBUG_LOG)).lines
    assert [line[-30:] for line in lines[1:]] == [
        "line 58, in _on_config_changed",
        'depth = self.config["depth"]',
        "KeyError: 'depth'",
    ]


@pytest.mark.parametrize(
    ("annotations", "kind"),
    [
        ([LOST], Kind.OUTAGE),
        (["The job was not acquired by Runner of type hosted"], Kind.OUTAGE),
        ([LOST, "You are running out of disk space. Free space left: 0 MB"], Kind.SET_UP),
        (["System.IO.IOException: No space left on device : '/a'\n   at B.C()"], Kind.SET_UP),
        ([CANCELLED, LIMIT], Kind.TIME_LIMIT),
        (
            ['The strategy configuration was canceled because "a" failed', CANCELLED],
            Kind.ANOTHER_JOB,
        ),
        (["The run was canceled by @someone.", CANCELLED], Kind.UNKNOWN),
        (["Process completed with exit code 1."], Kind.UNKNOWN),
        ([], Kind.UNKNOWN),
    ],
)
def test_annotations_stand_in_for_a_missing_log(annotations, kind):
    assert cause_of(None, annotations).kind is kind


def test_an_annotation_is_redacted():
    assert "ghp_" not in repr(cause_of(None, [f"error: bad token ghp_{'a' * 36}"]))


def test_a_lost_runner_does_not_excuse_a_failed_test():
    assert cause_of(read(suite("assert 1 == 2")), [LOST]).kind is Kind.TESTS


def test_a_job_that_ran_out_of_time_shows_what_it_waited_for():
    log = read(step("pytest", "  otter/0 [idle] waiting: no peers", fails=False))
    assert cause_of(log, [LIMIT]).lines[-1] == "otter/0 [idle] waiting: no peers"


def test_a_bare_exit_in_a_job_with_code_is_not_another_jobs_failure():
    text = checkout() + step('echo "The docs are out of date"\nexit 1', "The docs are out of date")
    assert cause_of(read(text)).summary == "The docs are out of date"


@pytest.mark.parametrize(
    "text",
    [
        step("./a.sh", f"{UV_503}Retrying in 5 seconds\nthe output differs"),
        step("./a.sh", f"{UV_503}Resolved 3 packages\nBuilt 2 packages\nComparing\nA is not B"),
        step("./a.sh", UV_503) + step("./b.sh", "error: no such option"),
        step("./a.sh", "DEBUG retrying a request\n  Caused by: connection error, connection reset"),
        step("helm install otter --wait", "Error: context deadline exceeded"),
        step("juju wait-for model", "ERROR timed out waiting for model: context deadline exceeded"),
        step("python smoke.py", "ConnectionRefusedError: [Errno 111] Connection refused"),
        step("python wait.py", "TimeoutError: not ready after 60s"),
        suite(DROPPED).replace("===== 1 failed", "FAILED tests/test_b.py::test_b\n===== 2 failed"),
        suite("AssertionError: expected no 503 Service Unavailable from charmhub"),
        suite("ops.pebble.ConnectionError: Could not connect to Pebble: connection refused"),
        suite(WAIT) + step("kubectl get events", PULL.format("i/o timeout").splitlines()[0]),
        suite(WAIT, "assert 1 == 2") + step("kubectl get events", PULL.format("toomanyrequests")),
        tox_run("\n".join([UV_503, "src/a.py:1:1: F401 `os` is unused"]), "lint", "ruff check"),
    ],
)
def test_what_a_rerun_would_not_cure_is_no_outage(text):
    assert cause_of(read(text)).kind is not Kind.OUTAGE


def signature(text):
    return cause_of(read(text)).signature


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("TimeoutError: wait timed out after 600s", "TimeoutError: wait timed out after 1200.0s"),
        ("KeyError: 'jubilant-4be1a07c'", "KeyError: 'jubilant-09cc3f1e'"),
        ("ValueError: no test-charm-x1yz here", "ValueError: no test-charm-abcd here"),
        ("OSError: /tmp/pytest-1/a is gone", "OSError: /tmp/pytest-of-b/c is gone"),
        ("OSError: 10.1.2.3:80 at 0x7f01", "OSError: 10.1.99.14:80 at 0x7fab"),
        tuple(f"{WAIT}\n{jubilant_status('blocked', 'no key', unit)}" for unit in ("a/0", "a/12")),
    ],
)
def test_jobs_of_a_matrix_with_one_cause_have_one_signature(one, other):
    assert signature(suite(one)) == signature(suite(other, "KeyError: 'in its wake'"))


def test_different_causes_have_different_signatures():
    failures = [
        "assert 404 == 200",
        "assert 500 == 200",
        DROPPED,
        *(f"{WAIT}\n{jubilant_status('blocked', why)}" for why in ("no key", "no bucket")),
        f"{WAIT}\n{jubilant_status('blocked', 'no key', 'seal/0')}",
    ]
    assert len({signature(suite(each)) for each in failures}) == len(failures)
