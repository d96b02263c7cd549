"""The actions that edit nothing, and have the check run again."""

import time

from parrot._gate.site import Site


def retry(site: Site) -> None:
    """Change nothing and wait, twice as long each time, before the check runs again."""
    time.sleep(site.backoff)
    site.wants_rerun = True


def keep_check_edits(site: Site) -> None:
    """Run the check again. If it fixes files itself, review takes those edits as the fix."""
    site.wants_rerun = True
