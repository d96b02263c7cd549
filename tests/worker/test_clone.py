import pytest

from parrot._worker.clone import Clone, NoSuchRef
from parrot._worker.fleet import Fleet
from parrot._worker.intake import with_its_commit
from parrot._worker.reports import Report


def test_a_tag_or_a_commit_stands_for_the_one_branch_whose_tip_it_is(world, tmp_path):
    old = world.commit({"a": "1"})
    world.commit({"a": "2"})
    world.git("checkout", "-q", "-b", "track/3")
    tip = world.commit({"a": "3"})
    world.git("tag", "-am", "three", "v3")
    world.git("push", "-q", "origin", "v3")
    url, fleet = str(world.origin), Fleet.read({})

    for ref, expected in {
        "v3": (tip, "track/3"),
        tip[:8]: (tip, "track/3"),
        old: (old, ""),
    }.items():
        report = with_its_commit(Report(url, ref), fleet)
        target = Clone.make(report, fleet, tmp_path / ref).target
        assert (report.commit_sha, target.branch) == expected and target.head == expected[0]
    with pytest.raises(NoSuchRef):
        Clone.make(Report(url, "--all"), fleet, tmp_path / "none")
