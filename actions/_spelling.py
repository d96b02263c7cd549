"""The action that corrects typos."""

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.spelling import corrected
from parrot._gate.typos import reported_typos


def codespell_fix(site: Site) -> None:
    """Correct the reported typos in comments, docstrings, prose and sentences in strings."""
    found = reported_typos(site)
    typos = [each for each in found if not each.doubt and site.may_write(each.path)]
    if not typos and (left := next((each for each in found if each.doubt), None)):
        raise Refused(f'"{left.word}" is left alone, because {left.doubt}')
    for path in dict.fromkeys(each.path for each in typos):
        here = [each for each in typos if each.path == path]
        site.write(path, corrected(site.read(path), here))
        if any(each.is_in_data for each in here):
            site.flag(f"a spelling fix is inside a string or data in {site.in_repository(path)}")
