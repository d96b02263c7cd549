"""Bring an untidy answer into the form that Aider parses, and find what it says in words.

aider_host.py runs this file too, so it imports nothing of parrot's.
"""

import re
from collections.abc import Collection, Iterator

# Some chat templates write the opening tag themselves, so that an answer has only the closing one.
_THINKING = re.compile(r"(?ms)\A(?:(?!<think>).)*?</think>[ \r]*$|<(think|thinking[\w-]*)>.*?</\1>")
_SEARCH = re.compile(r"(?m)^<{5,9} SEARCH")
_A_PATH_ALONE = re.compile(r"(?i)[\s#*`]*(?:file(?:name)?:[\s*`]*)?([\w./@+-]+\.\w+)[\s:*`]*")
_BLOCK = re.compile(r"(?ms)^(`{3,}).*?(?:^\1|\Z)|^<{5,9} SEARCH.*?(?:^>{5,9} REPLACE|\Z)")
_INTRODUCTION = re.compile(r"(?:(?<=[.!?] )|^)(?:(?![.!?] ).)*:[\s*]*$")


def replaces_parts(answer: str) -> bool:
    """Return whether the answer has SEARCH/REPLACE blocks, as opposed to whole files."""
    return bool(_SEARCH.search(_THINKING.sub("", answer)))


def tidied(answer: str, fence: str, files: Collection[str], charm_dir: str) -> str:
    """Return only the answer's edits, each right below its file's path from the charm.

    Aider would take any line above a code block for a file's name, and the block for that file.
    """
    has_parts = replaces_parts(answer)
    answer = _THINKING.sub("", answer)
    kept, path = [], ""
    for heading, block in _code_blocks(answer, fence):
        if heading:
            path = _path_in(heading, files, charm_dir)
        is_a_part = any(map(_SEARCH.match, block))
        inside = _path_in(block[0], files, charm_dir) if block else ""
        if inside and (is_a_part or (not path and inside in files)):
            path, block = inside, block[1:]
        if is_a_part or (path and not has_parts):
            kept += [path, fence, *block, fence, ""]
        if not is_a_part:  # only a SEARCH/REPLACE block shares its path with the next block
            path = ""
    if has_parts and not kept:  # Aider also reads SEARCH/REPLACE blocks that have no fence
        return answer
    return "\n".join(kept)


def _code_blocks(answer: str, fence: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the last line of text since the previous block, and the lines of each closed block."""
    heading, block = "", None
    for line in answer.replace("\r\n", "\n").split("\n"):
        if block is None:
            if line.startswith(fence):
                block = []
            elif line.strip():
                heading = line
        elif line.startswith(fence):
            yield heading, block
            heading, block = "", None
        else:
            block.append(line)


def _path_in(line: str, files: Collection[str], charm_dir: str) -> str:
    """Return the file that a line names, or an empty string if the line is more than a path."""
    named = _A_PATH_ALONE.fullmatch(line)
    return _from_the_charm(named[1], files, charm_dir) if named else ""


def _from_the_charm(path: str, files: Collection[str], charm_dir: str) -> str:
    """Return the path from the charm of the file that the LLM means.

    LLMs copy the `path/to/` of Aider's example, or the diff's paths from the repository's root.
    """
    path = path.removeprefix("./").removeprefix("path/to/")
    if path not in files:
        path = path.removeprefix(f"{charm_dir}/")
    if path in files:
        return path
    longer = [each for each in files if each.endswith(f"/{path}")]
    return longer[0] if len(longer) == 1 else path


def words_of(answer: str) -> str:
    """Return the answer without its thinking, its code, and the phrases that introduce code."""
    *leading, last = _BLOCK.sub("\0", _THINKING.sub("", answer)).split("\0")
    parts = []
    for part in leading:
        lines = part.strip().splitlines()
        if lines and _A_PATH_ALONE.fullmatch(lines[-1]):
            lines = "\n".join(lines[:-1]).strip().splitlines()
        if lines:
            lines[-1] = _INTRODUCTION.sub("", lines[-1])
        parts.append("\n".join(lines))
    return "\n".join(filter(None, map(str.strip, [*parts, last])))
