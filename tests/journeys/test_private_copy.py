"""A real parrot process leaves the checkout to the user, whatever either of them does."""

import os
import subprocess
import threading

from support import charms
from support.pause import Pause
from support.world import write_files


def test_a_person_saves_commits_and_stashes_all_through_a_run(world):
    world.seed(charms.NO_CROSS_CHECKS | {"journal.md": ""}).pull_request(charms.UNUSED_IMPORT)
    world.checkout = world.author
    outside_actions = {name: None for name in world.env if name.startswith("GITHUB_")}
    outside_actions |= {name: world.env[name] for name in ("GITHUB_TOKEN", "GITHUB_REPOSITORY")}
    pause = Pause(world.folder, 1)
    world.commit({"tox.ini": world.tox_ini(lint_first=pause.command)})
    started = world.start("lint", "--deliver", "pr", env=outside_actions, preloaded=True)
    pause.wait()
    saved, rounds = {}, 0

    def save(files):
        saved.update(files)
        write_files(world.checkout, files)

    while started.process.poll() is None:
        rounds += 1
        text = f"PRIVATE {rounds}\n"
        save({f"notes/{rounds}.md": text, f"charms/ports/{rounds}.md": text, "twice.md": text})
        save({".gitignore": f".tox/\n__pycache__/\n# {text}", "charms/ports/journal.md": text})
        world.git("stash", "push", "-q", "--", "charms/ports/journal.md")
        world.git("checkout", "-q", "-b", f"side{rounds}")
        world.git("stash", "pop", "-q")
        world.git("add", "notes", ".gitignore")
        world.git("commit", "-qm", text)
        if rounds == 2:
            pause.release()
        threading.Event().wait(0.3)
    ran = started.finish()

    assert ran.outcome == (1, "healed") and world.changed_by(world.fix_pull()) == ["src/charm.py"]
    assert {name: (world.checkout / name).read_text() for name in saved} == saved
    assert (
        world.git("log", "--format=%s").count("PRIVATE") == rounds
        and world.git("stash", "list") == ""
    )
    assert (world.charm / "src/charm.py").read_text() == charms.UNUSED_IMPORT["src/charm.py"]
    assert "PRIVATE" not in world.github.git("log", "--all", "-p") + ran.patch.decode()


def test_nothing_in_the_checkout_is_written_after_the_first_run(world):
    pause = Pause(world.folder, 2)
    world.seed({"tox.ini": world.tox_ini(lint_first=pause.command)})
    world.pull_request(charms.UNUSED_IMPORT, base_files={"README.md": "Hello\n"})
    subprocess.run(["uv", "venv", "-q", world.charm / "venv"], env=world.env, check=True)
    write_files(world.charm, {"venv/.gitignore": None, "venv/lib/big.so": os.urandom(2**20)})

    def everything():
        paths = (path for path in world.checkout.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in paths}

    git_folder, started = world.git_folder(), world.start("lint", preloaded=True)
    pause.wait()
    before = everything()
    pause.release()
    assert started.finish().outcome == (1, "healed")
    assert everything() == before and world.git_folder() == git_folder


def test_a_stuck_run_holds_no_other_up_and_leaves_only_a_scratch_folder_when_killed(world):
    pause = Pause(world.folder, 2)
    ini = {"tox.ini": world.tox_ini(lint_first=pause.command)}
    world.seed(charms.BAD_FORMAT | charms.NO_CROSS_CHECKS | ini).make_dirty()
    before, stuck = world.state(), world.start("lint", preloaded=True)
    pause.wait()

    assert world.parrot("lint", "--dry-run").outcome == (1, "healed")
    assert stuck.process.poll() is None
    stuck.process.kill()
    stuck.finish()
    pause.release()

    assert world.state() == before and len(world.scratch_folders()) == 1
    assert world.parrot("lint", "--dry-run").outcome == (1, "healed")
