"""A strict stand-in for `license-eye header check`, which no registry of packages has.

It prints and matches as the source of Apache SkyWalking Eyes does, but it has no SPDX templates,
and of the spellings that the real one treats as equal it knows only "licence" and "(c)".
"""

import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import yaml

_INDICATORS = ("#+", "//+", '"""+', ";+", r"/\*+", r"\*+/", r"\*+", "<!--+", "--+>", "--+", "~+")
_INDICATORS += (r"\.\.", r"\{#+", r"#+\}")
_SECTION_KEYS = {"license", "paths", "paths-ignore", "comment", "license-location-threshold"}


def _flat(text):
    text = re.sub(r"(?i)\blicence\b", "license", re.sub(r"©|\([cC]\)", "Copyright ", text))
    return " ".join(re.sub(r"[-=*]{3,}", "", text).split()).lower()


def _normalised(text):
    for indicator in _INDICATORS:
        text = re.sub(rf"(?m)^\s*{indicator}", "", text)
    return _flat(text)


def _is_listed(path, globs):
    parts = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    for glob in globs:
        regex = re.sub(r"\*\*/|\*\*|.", lambda m: parts.get(m[0], re.escape(m[0])), glob)
        bare = glob.rstrip("/")
        if re.fullmatch(regex, path) or Path(path).name == bare or path.startswith(f"{bare}/"):
            return True
    return False


def is_checked(path, section):
    is_ignored = _is_listed(path, section.get("paths-ignore") or [])
    return _is_listed(path, section.get("paths") or ["**"]) and not is_ignored


def is_valid(text, section):
    licence, found = section["license"], _normalised(text)
    if set(section) - _SECTION_KEYS or not {"content", "pattern"} & set(licence):
        sys.exit(f"unexpected settings for license-eye: {section}")
    year = str(licence.get("copyright-year") or datetime.now(UTC).year)
    content = licence.get("content", "").replace("[year]", year)
    expected = _normalised(content.replace("[owner]", licence.get("copyright-owner", "")))
    if expected and expected in found:
        return found.index(expected) < section.get("license-location-threshold", 80)
    return "pattern" in licence and bool(re.search(_flat(licence["pattern"]), found))


def _log(level, message):
    colour = {"INFO": 36, "ERROR": 31}[level]
    print(f"\x1b[{colour}m{level}\x1b[0m {message:<44} ")


def _failures(section, paths):
    data = {path: Path(path).read_bytes() for path in paths if is_checked(path, section)}
    texts = {path: each.decode(errors="replace") for path, each in data.items() if 0 not in each}
    failed = [path for path, text in texts.items() if not is_valid(text, section)]
    ignored, valid = len(paths) - len(data), len(texts) - len(failed)
    counts = f"valid: {valid}, invalid: {len(failed)}, ignored: {ignored}, fixed: 0"
    _log("INFO", f"Totally checked {len(texts) + ignored} files, {counts}")
    if failed:
        listed = "\n".join(failed)
        _log("ERROR", f"the following files don't have a valid license header: \n{listed}")
    return failed


def main():
    match sys.argv[1:]:
        case ["header", "check"]:
            config = ".licenserc.yaml"
        case ["-c", config, "header", "check"]:
            pass
        case _:
            sys.exit(f"unexpected arguments for license-eye: {sys.argv[1:]}")
    _log("INFO", f"Loading configuration from file: {config}")
    header = yaml.safe_load(Path(config).read_text())["header"]
    listed = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], text=True)
    paths = [path for path in listed.split("\0") if Path(path).is_file()]
    sections = header if isinstance(header, list) else [header]
    if [path for section in sections for path in _failures(section, paths)]:
        _log("ERROR", "one or more files does not have a valid license header")
        sys.exit(1)


def install(folder):
    """Put the stand-in into a folder, under the real program's name."""
    folder.mkdir(exist_ok=True)
    program = folder / "license-eye"
    program.write_text(f"#!{sys.executable}\n{Path(__file__).read_text()}")
    program.chmod(0o755)
    return program


if __name__ == "__main__":
    main()
