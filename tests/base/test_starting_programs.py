"""A program that cannot be started."""

import pytest

from parrot._base import process
from parrot._base.errors import ParrotError


def test_one_that_is_missing_is_named(tmp_path):
    with pytest.raises(ParrotError, match="absent was not found; install it or fix PATH"):
        process.run([str(tmp_path / "absent")])


def test_one_that_is_not_executable_is_named_with_the_cause(tmp_path):
    (tmp_path / "tool").write_text("#!/bin/sh\n")
    with pytest.raises(ParrotError, match=r"cannot run .*/tool: .*Permission denied"):
        process.run([str(tmp_path / "tool")])


def test_an_argument_with_a_null_byte_is_an_error_and_no_crash():
    with pytest.raises(ParrotError, match="cannot run echo: embedded null byte"):
        process.run(["echo", "a\0b"])
