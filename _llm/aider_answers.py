"""Bring an untidy answer into the form that Aider parses, and find what it says in words.

aider_host.py runs this file too, so it imports nothing of parrot's.
"""

import re
from collections.abc import Collection

# Some chat templates write the opening tag themselves, so that an answer has only the closing one.
_THINKING = re.compile(r"(?ms)\A(?:(?!<think>).)*?</think>[ \r]*$|<(think|thinking[\w-]*)>.*?</\1>")
_SEARCH = re.compile(r"(?m)^<{5,9} SEARCH")
_A_PATH_ALONE = re.compile(r"(?i)[\s#*`]*(?:file(?:name)?:[\s*`]*)?([\w./@+-]+\.\w+)[\s:*`]*")
_BLOCK = re.compile(r"(?ms)^(`{3,}).*?(?:^\1|\Z)|^<{5,9} SEARCH.*?(?:^>{5,9} REPLACE|\Z)")
_INTRODUCTION = re.compile(r"(?:(?<=[.!?] )|^)(?:(?![.!?] ).)*:[\s*]*$")


def replaces_parts(answer: str) -> bool:
    return bool(_SEARCH.search(_THINKING.sub("", answer)))


def tidied(answer: str, fence: str, files: Collection[str], charm_dir: str) -> str:
    """Only the edits, each right below its file's path from the charm.

    Aider would take any line above a code block for a file's name, and the block for that file.
    """
    kept, path, block = [], "", None
    for line in _THINKING.sub("", answer).replace("\r\n", "\n").split("\n"):
        if block is None and line.startswith(fence):
            block = []
        elif block is None and line.strip():
            named = _A_PATH_ALONE.fullmatch(line)
            path = _from_the_charm(named[1], files, charm_dir) if named else ""
        elif block is not None and not line.startswith(fence):
            block.append(line)
        elif block is not None:
            is_a_part = any(map(_SEARCH.match, block))
            if block and (named := _A_PATH_ALONE.fullmatch(block[0])):
                inside = _from_the_charm(named[1], files, charm_dir)
                if is_a_part or (not path and inside in files):
                    path, block = inside, block[1:]
            if is_a_part or (path and not replaces_parts(answer)):
                kept += [path, fence, *block, fence, ""]
            path, block = path if is_a_part else "", None
    if not kept and replaces_parts(answer):  # which Aider also reads with no fence
        return _THINKING.sub("", answer)
    return "\n".join(kept)


def _from_the_charm(path: str, files: Collection[str], charm_dir: str) -> str:
    """The briefing's diff names files from the repository's root, and Aider's example `path/to`."""
    path = path.removeprefix("./").removeprefix("path/to/")
    if path in files or (path := path.removeprefix(f"{charm_dir}/")) in files:
        return path
    longer = [each for each in files if each.endswith(f"/{path}")]
    return longer[0] if len(longer) == 1 else path


def words_of(answer: str) -> str:
    """Without its thinking, its code, and the phrases that lead into that."""
    *leading, last = _BLOCK.sub("\0", _THINKING.sub("", answer)).split("\0")
    parts = []
    for part in leading:
        lines = part.strip().splitlines()
        if lines and _A_PATH_ALONE.fullmatch(lines[-1]):
            lines = "\n".join(lines[:-1]).strip().splitlines()
        parts.append(
            "\n".join([*lines[:-1], *(_INTRODUCTION.sub("", each) for each in lines[-1:])])
        )
    return "\n".join(filter(None, map(str.strip, [*parts, last])))
