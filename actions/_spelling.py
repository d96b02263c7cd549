"""The action that corrects typos."""

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.spelling import corrected
from parrot._gate.typos import files_of, reported_typos


def codespell_fix(site: Site) -> None:
    """Correct the reported typos in comments, docstrings, prose and messages for people."""
    found = reported_typos(site)
    typos = [each for each in found if not each.doubt and site.may_write(each.path)]
    if not typos and (left := next((each for each in found if each.doubt), None)):
        raise Refused(f'"{left.word}" is left alone, because {left.doubt}')
    for path, text in corrected(typos, files_of(site)).items():
        site.write(path, text)
    for path in dict.fromkeys(each.path for each in typos if each.is_in_data):
        site.flag(f"a spelling fix is inside a string or data in {site.in_repository(path)}")
