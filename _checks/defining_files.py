"""Find the files that define a charm's checks, which no fix may edit.

`publish` uses this and runs none of the charm's code, so the files are only read.
"""

import posixpath
import re
from collections.abc import Sequence

from parrot._base.command_checks import JUSTFILES, MAKEFILES
from parrot._base.folder_files import Read, tox_config_in


def defining_files(read: Read, lines: Sequence[str]) -> set[str]:
    """Return the recipes and scripts behind tox and these shell lines, from the charm's folder."""
    recipes = [name for name in (*JUSTFILES, *MAKEFILES) if read(name)]
    texts = [tox_config_in(read), *filter(None, map(read, recipes))]
    text = "\n".join([*lines, *(each.decode(errors="replace") for each in texts)])
    return {*recipes, *map(posixpath.normpath, re.findall(r"[\w./-]+\.sh\b", text))}
