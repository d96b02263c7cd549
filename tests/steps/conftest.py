from contextlib import ExitStack

import pytest

from support.scripted import scripted_recovery


@pytest.fixture
def red(tmp_path):
    """Makes a Recovery whose first run has failed."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(
            scripted_recovery(tmp_path, *args, **options)
        )
