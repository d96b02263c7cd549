"""Reading and writing files for a model or a rule, inside the charm and nowhere else."""

import codecs
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from parrot._base.errors import Refused
from parrot._gate import Policy
from parrot._gate.paths import is_private, matches_glob, path_refusal
from parrot._workspace.checkpoint import Workspace

MAX_TEXT_BYTES = 2 * 2**20
_NOISE = {"__pycache__", "node_modules", "venv"}


def confine(path: str, roots: Sequence[Path]) -> Path:
    """Resolve a path, symlinks included, against the first root; it must end up under one."""
    try:
        resolved = Path(os.path.realpath(roots[0] / path))
    except (OSError, ValueError):
        raise Refused(f"{path!r} is not a usable path") from None
    for root in roots:
        if resolved.is_relative_to(root):
            if is_private(resolved.relative_to(root).parts):
                raise Refused(f"{path} is private (.git, .env*); work from the source and the log")
            return resolved
    raise Refused(f"{path} is outside the charm; use a path relative to it, such as src/charm.py")


class CharmFiles:
    def __init__(
        self, charm_path: Path, workspace: Workspace, policy: Policy, extra: Sequence[Path]
    ) -> None:
        self.charm_path = charm_path
        self.roots = [charm_path, *(path.resolve() for path in extra)]
        self._workspace = workspace
        self._policy = policy

    def readable(self, path: str) -> Path:
        return confine(path, self.roots)

    def writable(self, path: str) -> Path:
        resolved = confine(path, self.roots[:1])
        if resolved != Path(os.path.normpath(self.charm_path / path)):
            raise Refused(f"{path} goes through a symlink; name the real file")
        name = resolved.relative_to(self._workspace.checkout.root).as_posix()
        if refusal := path_refusal(name, self._policy):
            raise Refused(f"{refusal}; fix the charm's own source or tests instead")
        files = self._workspace.files
        nested = any(PurePosixPath(name).is_relative_to(folder) for folder in files.nested)
        if nested or files.spares(name) or self._is_ignored(name):
            raise Refused(f"git does not track {path}, so it cannot be in a fix; edit another file")
        return resolved

    def _is_ignored(self, name: str) -> bool:
        return name not in self._workspace.origin and self._workspace.repo.is_ignored(name)

    def may_write(self, path: str) -> bool:
        try:
            self.writable(path)
        except Refused:
            return False
        return True

    def read(self, path: str) -> str:
        """A file's text, with no BOM and with plain newlines if it uses CRLF throughout."""
        resolved = self.readable(path)
        if not resolved.is_file():
            raise Refused(f"{path} is not a file; list_directory shows what exists")
        if resolved.stat().st_size > MAX_TEXT_BYTES:
            raise Refused(f"{path} is larger than {MAX_TEXT_BYTES // 2**20} MiB")
        data = resolved.read_bytes()
        if b"\0" in data:
            raise Refused(f"{path} is a binary file")
        text = data.decode("utf-8-sig", errors="surrogateescape")
        return text.replace("\r\n", "\n") if _uses_crlf(data) else text

    def write(self, path: str, text: str) -> None:
        """Write text, keeping the file's BOM, line endings and mode."""
        resolved = self.writable(path)
        if resolved.exists() and not resolved.is_file():
            raise Refused(f"{path} is not a file")
        old = resolved.read_bytes() if resolved.exists() else b""
        if _uses_crlf(old):
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        data = text.encode(errors="surrogateescape")
        if old.startswith(codecs.BOM_UTF8):
            data = codecs.BOM_UTF8 + data.removeprefix(codecs.BOM_UTF8)
        if len(data) > MAX_TEXT_BYTES:
            raise Refused(f"the content is larger than {MAX_TEXT_BYTES // 2**20} MiB")
        resolved.parent.mkdir(parents=True, exist_ok=True)
        resolved.write_bytes(data)

    def walk(self, glob: str, *, extra: bool = False) -> Iterator[str]:
        """Files whose path below their root matches, named so that `read` accepts them."""
        if glob.startswith("/") or ".." in glob.split("/"):
            raise Refused(f"the glob {glob} leaves the charm; use one such as src/**/*.py")
        for root in self.roots if extra else self.roots[:1]:
            for folder, folders, names in root.walk():
                folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOISE)
                for path in (folder / name for name in sorted(names)):
                    relative = path.relative_to(root)
                    hidden = path.is_symlink() or is_private(relative.parts)
                    if not hidden and matches_glob(relative.as_posix(), glob):
                        yield relative.as_posix() if root == self.charm_path else str(path)


def _uses_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")
