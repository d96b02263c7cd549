"""Settings for the real Vale and pyspelling, and a strict stand-in for woke."""

ACCEPTED = ".vale/config/vocabularies/local/accept.txt"
VALE = {
    ".vale.ini": "StylesPath = .vale\nVocab = local\n[*.md]\nBasedOnStyles = House\nVale.Terms = YES\n",
    ".vale/House/000-US-spellcheck.yml": "extends: spelling\nlevel: error\nmessage: \"The word '%s' seems to be misspelled.\"\n",
    ".vale/House/400-Enforce-inclusive-terms.yml": "extends: existence\nlevel: error\nignorecase: true\nmessage: \"Replace '%s' with an inclusive term\"\ntokens: [whitelist, master]\n",
    ".vale/House/Hedging.yml": "extends: existence\nlevel: warning\nmessage: \"Think again about whether the sentence really needs '%s'\"\ntokens: [perhaps]\n",
    ACCEPTED: "allowlist\nJuju\n",
}


def pyspelling_settings(sources, pipeline="[pyspelling.filters.text]"):
    return f"""\
matrix:
- name: pages
  aspell: {{lang: en, d: en_US}}
  dictionary:
    wordlists: [.sphinx/.wordlist.txt, .custom_wordlist.txt]
    output: _build/words.dic
  sources: ['{sources}']
  pipeline: {pipeline}
"""


# The formats are those of woke's own printers.
WOKE = """\
#!/usr/bin/env python3
import argparse, re, sys

RULES = {"whitelist": ["allowlist", "inclusion list"], "slave": ["follower", "replica"], "guru": []}
FORMS = {
    "text": "{path}:{row}:{start}-{end}: {reason} (warning)\\n{line}\\n{indent}^",
    "simple": "{path}:{row}:{start}: [warning] {reason}",
    "github-actions": "::warning file={path},line={row},col={start}::{reason}",
}
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("paths", nargs="+")
parser.add_argument("--exit-1-on-failure", action="store_true", dest="fails")
parser.add_argument("-o", "--output", choices=FORMS, default="text")
options, count = parser.parse_args(), 0
for path in options.paths:
    for row, line in enumerate(open(path).read().splitlines(), 1):
        for found in re.finditer("(?i)" + "|".join(RULES), line):
            others = ", ".join(f"`{each}`" for each in RULES[found[0].lower()])
            advice = f"use {others} instead" if others else "try not to use it"
            reason = f"`{found[0]}` may be insensitive, {advice}"
            (start, end), indent, count = found.span(), " " * found.start(), count + 1
            print(FORMS[options.output].format(**globals()))
sys.exit(bool(count) and options.fails)
"""
