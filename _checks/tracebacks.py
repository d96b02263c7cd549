"""Tell the charm's own frames in a traceback from those of libraries, such as pytest and ops."""

import re

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
"""A regex for a terminal's escape sequences, such as colours."""
_FRAME = re.compile(
    r'(?:E? *File "([^"]+\.py)", line (\d{1,9})|([^\s:][^:]*\.py):(\d{1,9}):(?: |$))'
)
_FOREIGN = re.compile(r"^[/<]|^\.\./|site-packages/")
_LIBRARY = r"(?:\S*(?:(?:site|dist)-packages|lib/python[\d.]+)/\S+|<frozen [\w.]+>)"
_LIBRARY_FRAMES = (
    # Python's own style has a line that names the file, and the source below it.
    re.compile(rf'(?m)(?:^(?P<margin>E? +)File "{_LIBRARY}", line \d+.*\n(?:(?P=margin) .*\n)*)+'),
    # pytest's short style is much the same.
    re.compile(rf"(?m)(?:^{_LIBRARY}:\d+: in .*\n(?: .*\n)*)+"),
)
_SEPARATOR = re.compile(r"(?m)^(_(?: _)+ ?\n)")
_LONG_FRAME = re.compile(rf"(?ms)\A(?:(?!^(?:\S+:\d+:|[=_-]{{3}})).)*?^(?P<place>{_LIBRARY}:\d+:)")
_PASSED = re.compile(r"(?m)^\S+::.* PASSED +\[ *\d+%\]\n")
_CUT = "    [library frames left out]\n"


def own_frame(line: str) -> tuple[str, int] | None:
    """Return the file and line that a line of a traceback names, if the file is the charm's."""
    frame = _FRAME.match(line)
    if not frame:
        return None
    path, number = frame[1] or frame[3], frame[2] or frame[4]
    return None if _FOREIGN.search(path) else (path, int(number))


def without_noise(text: str) -> str:
    """Shorten a log for an LLM by cutting colours, passed tests and library frames.

    The frame that raised the error stays.
    """
    text = _PASSED.sub("", ESCAPE.sub("", text))
    text = "".join(map(_without_its_listing, _SEPARATOR.split(text)))
    for style in _LIBRARY_FRAMES:
        text = style.sub(_last_frame, text)
    return text


def _last_frame(frames: re.Match[str]) -> str:
    lines = frames[0].splitlines(keepends=True)
    places = [index for index, line in enumerate(lines) if re.search(_LIBRARY, line)]
    return frames[0] if len(places) == 1 else _CUT + "".join(lines[places[-1] :])


def _without_its_listing(frame: str) -> str:
    """Cut the library function that pytest's long style lists, but for the failing line."""
    found = _LONG_FRAME.match(frame)
    if not found:
        return frame
    listing = frame[: found.start("place")].splitlines(keepends=True)
    kept = (line for line in listing if line.startswith((">", "E ")))
    return "".join(kept) + frame[found.start("place") :]
