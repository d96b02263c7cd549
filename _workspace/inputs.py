"""Tell the files that a charm's set-up has written into the checkout from the user's own work.

Such an input stays in the checkout after the run. So parrot keeps a digest of each outside the
repository, and a file is an input for as long as it holds what the set-up wrote.

The action's first step uses this, so it imports only the standard library.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.settings import state_folder
from parrot._base.signals import uninterrupted
from parrot._workspace.checkout import (
    Checkout,
    Saved,
    Start,
    find_checkout,
    read_file,
    record_start,
    written_since,
)


def with_inputs(start: Start, environ: Mapping[str, str]) -> Start:
    """Return the start with its inputs marked, and with those that were written after it."""
    root, inputs = start.checkout.root, set()
    edited, saved = dict(start.edited), dict(start.saved)
    unsaved = tuple(f"{entry}/" for entry in start.unsaved)
    for path, digest in _recorded(start.checkout, environ).items():
        known = edited if path in edited else saved
        is_late = not known.get(path) and _is_newer(root / path, start)
        if path in known and not is_late:
            file = known[path]
        elif is_late or f"{path}/".startswith(unsaved):
            file = read_file(root / path)
        else:  # it is gone, or has been staged or committed
            continue
        if _digest(file) == digest:
            inputs.add(path)
            if is_late and file:
                known[path] = file
    return start._replace(edited=edited, saved=saved, inputs=frozenset(inputs))


def saves_since(start: Start, environ: Mapping[str, str]) -> list[str]:
    """Return the files that were saved since the start, apart from the inputs."""
    root, recorded = start.checkout.root, _recorded(start.checkout, environ)
    return [
        path
        for path in written_since(start, environ)
        if path not in recorded or recorded[path] != _digest(read_file(root / path))
    ]


def record_inputs(
    checkout: Checkout, files: Mapping[str, Saved | None], environ: Mapping[str, str]
) -> None:
    """Remember that the set-up writes these files. None stands for one that it deletes."""
    record = _folder(checkout, environ) / "inputs.json"
    record.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with record.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        digests = _recorded(checkout, environ) | {p: _digest(file) for p, file in files.items()}
        record.with_suffix(".draft").write_text(json.dumps(digests), encoding="utf-8")
        record.with_suffix(".draft").replace(record)


@contextmanager
def writing_inputs(charm_path: Path, environ: Mapping[str, str]) -> Iterator[None]:
    """Record what the block writes into the charm's checkout, even if it ends in an error."""
    before = None
    with suppress(ParrotError):  # from such a checkout, nothing is healed either
        before = with_inputs(record_start(find_checkout(charm_path), charm_path, environ), environ)
    try:
        yield
    finally:
        if before:
            with uninterrupted():
                _record_what_was_written(before, charm_path, environ)


def _record_what_was_written(before: Start, charm_path: Path, environ: Mapping[str, str]) -> None:
    checkout, earlier = before.checkout, before.edited | before.saved
    after = record_start(checkout, charm_path, environ)
    new = (path for path in after.saved if _is_newer(checkout.root / path, before))
    written = {}
    for path in sorted({*written_since(before, environ), *after.edited, *earlier, *new}):
        file = read_file(checkout.root / path)
        if path not in earlier or path in before.inputs:
            written[path] = file
        elif _digest(file) != _digest(earlier[path]):
            _keep_the_users_version(path, earlier[path], checkout, environ)
    tracked = [path for path in written if path in after.edited]
    if tracked:
        say(f"{', '.join(tracked[:10])} changed while `setup` ran, which no fix will include")
    if written:
        record_inputs(checkout, written, environ)


def _keep_the_users_version(
    path: str, file: Saved | None, checkout: Checkout, environ: Mapping[str, str]
) -> None:
    """Save uncommitted work that has been changed. It is not put back, as the user may have."""
    if file:
        copy = _folder(checkout, environ) / "kept" / _digest(file)[:12] / Path(path).name
        _folder(checkout, environ).mkdir(parents=True, exist_ok=True, mode=0o700)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.data)
        say(
            f"warning: {path} held uncommitted work, and changed while `setup` ran; "
            f"what it held before is in {copy}"
        )


def _recorded(checkout: Checkout, environ: Mapping[str, str]) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return json.loads((_folder(checkout, environ) / "inputs.json").read_bytes())
    return {}


def _folder(checkout: Checkout, environ: Mapping[str, str]) -> Path:
    name = hashlib.sha256(os.fsencode(checkout.root)).hexdigest()[:16]
    return state_folder(environ) / "checkouts" / name


def _digest(file: Saved | None) -> str:
    return hashlib.sha256(file.data).hexdigest() if file else ""


def _is_newer(path: Path, start: Start) -> bool:
    try:
        return path.lstat().st_ctime_ns >= start.time_ns
    except OSError:
        return False
