"""A stand-in for `license-eye -c FILE header check`, written from apache/skywalking-eyes' source.

It refuses every other use, and settings with no `content`. It leaves out the real program's
respellings of well-known licence texts.
"""

import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import yaml

_COMMENT_MARK = re.compile(r'''(?m)^\s*(#+}?|//+|"""+|;+|/\*+|\*+/?|<!--+|--+>?|\.\.|%+|{#+|'+)''')
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_ERROR, _INFO = "\x1b[31mERROR\x1b[0m", "\x1b[36mINFO\x1b[0m"


def main(args: list[str]) -> int:
    if len(args) != 4 or args[0] != "-c" or args[2:] != ["header", "check"]:
        sys.exit(f"This stand-in for license-eye does not know the arguments {args}")
    print(f"{_INFO} Loading configuration from file: {args[1]} ")
    settings = yaml.safe_load(Path(args[1]).read_text())["header"]
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, text=True).split("\0")
    files = [n for n in names if Path(n).is_file() and _matches(n, settings.get("paths", ["**"]))]
    ignored = {name for name in files if _matches(name, settings.get("paths-ignore", []))}
    texts = [n for n in files if n not in ignored and b"\0" not in Path(n).read_bytes()[:512]]
    invalid = [name for name in texts if not _has_header(Path(name), settings)]
    print(
        f"{_INFO} Totally checked {len(texts) + len(ignored)} files, "
        f"valid: {len(texts) - len(invalid)}, invalid: {len(invalid)}, "
        f"ignored: {len(ignored)}, fixed: 0 "
    )
    if invalid:
        listed = "\n".join(invalid)
        print(f"{_ERROR} the following files don't have a valid license header: \n{listed} ")
        print(f"{_ERROR} one or more files does not have a valid license header ")
    return int(bool(invalid))


def _matches(name: str, patterns: list[str]) -> bool:
    for pattern in patterns:
        parts = re.split(r"(\*\*/?|\*|\?)", pattern)
        glob = "".join(_WILDCARDS.get(part, re.escape(part)) for part in parts)
        plain = pattern.rstrip("/")
        if re.fullmatch(glob, name) or Path(name).name == plain or name.startswith(f"{plain}/"):
            return True
    return False


def _has_header(path: Path, settings: dict) -> bool:
    licence = settings["license"]
    year = str(licence.get("copyright-year", date.today().year))
    header = licence["content"].replace("[year]", year)
    header = header.replace("[owner]", licence.get("copyright-owner", ""))
    text = _flattened(_COMMENT_MARK.sub("", path.read_text(errors="replace")))
    place = text.find(_flattened(header))
    if place >= 0:
        return place < settings.get("license-location-threshold", 80)
    pattern = _flattened(licence.get("pattern", ""))
    return bool(pattern and re.search(pattern, text))


def _flattened(text: str) -> str:
    return " ".join(text.lower().split())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
