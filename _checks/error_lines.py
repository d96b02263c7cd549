"""Pick out the lines in which a tool reports an error, as opposed to those that quote one."""

import re

from parrot._checks.broken_links import is_a_bad_link, is_only_unreachable

_MAX_LINES = 100
_MAX_LENGTH = 2000

# Every line of a log is matched against this, and only the few that match cost more.
_START = re.compile(
    r"""
    (?:E[ ]++)?(?:::[ ])?  # the margins of pytest and of a charmcraft build step
    (?:
        # Assertions quote whatever the test was about, and so do the lines of pytest's summary.
        (?!AssertionError|ERROR[ ]\S+\.py)
        (?:
            (?P<pip_gave_up>[ ]*ERROR:[ ]Could[ ]not[ ]find[ ]a[ ]version[ ]that[ ]satisfies
                [ ]the[ ]requirement[ ](?P<wanted>[\w.-]+))
          # Terraform and Vale say why a download failed in a paragraph below.
          | (?P<paragraph>(?:\u2502[ ])?Error:[ ](?:Failed[ ]to[ ](?:query|install|download|resolve)
                [ ](?:available|provider|module)|Error[ ]accessing[ ]remote[ ]module)
              | E100[ ]\[\w+\][ ]Runtime[ ]error)
          | (?P<headline>error:[ ]|[ ]*\u00d7[ ])(?=\S)
          | (?P<cause>[ ]*(?:Caused[ ]by:|cause:|[\u251c\u2570]\u2500\u25b6)[ ]?)
          | [ ]*[\u00d7\u251c\u2570]
          | [\w.]*(?:Error|Exception|Timeout|TimeoutExpired|Disconnected|IncompleteRead):[ ]
          | (?:error|fatal|Error|ERROR):?[ ]\S
          | npm[ ](?:ERR!|error)[ ] | curl:[ ]\(\d+\)[ ] | \d{4}-[\d-]+[ ][\d:]+[ ]ERROR[ ]\d{3}:[ ]
          | time=\S+[ ]level=ERROR[ ]msg="(?:concierge[ ]failed|Failed[ ]to[ ]configure[ ]machine)"
        )
      | (?P<craft>(?:\d{4}-[\d-]+[ ][\d:.]+[ ])?(?:
            \*[ ]Command[ ]standard[ ]error[ ]output:[ ]b?['"][Ee]rror:[ ]
          | charmcraft[ ]internal[ ]error:[ ]
          | Timed[ ]out[ ]waiting[ ]for[ ]\w+[ ]to[ ]be[ ]ready\.
          | Failed[ ]to[ ]wait[ ]for[ ]snap[ ]refreshes
          | Issue[ ]encountered[ ]while[ ]processing[ ]your[ ]request:[ ]
          | Maximum[ ]retries[ ]exceeded[ ]trying[ ]to[ ]reach[ ]the[ ]store
          | Failed[ ]to[ ]install[ ]a[ ]plugin;[ ]  # tflint
        ))
      | (?P<snap_task>-[ ](?:Download|Fetch[ ]and[ ]check|Ensure[ ]prerequisites)[ ])
      | (?P<poetry>(?:[ ]{2}|[ ]{4}\|[ ])?(?:
            All[ ]attempts[ ]to[ ]connect[ ]to[ ]
          | \d{3}[ ](?:Client|Server)[ ]Error:[ ]
          | HTTPS?ConnectionPool\(host=
          | \(["']Connection[ ]broken:[ ]
        ))
      | (?P<pip_last_try>[ ]*WARNING:[ ]Retrying[ ]\(Retry\(total=0,)
      | (?P<warning>(?:warning:|WARN|DEBUG|TRACE)[ ]\S)
    )
    """,
    re.VERBOSE,
)
_SNAP_TASKS = "cannot perform the following tasks:"
_QUOTED_SOURCE = re.compile(r"\d* *\|")
_ESCAPED_WRAP = re.compile(r"\\+n +")
_NAME_SEPARATORS = re.compile(r"[-_.]+")


class ErrorLines:
    """The first distinct error lines of a log, each whole again if its tool wrapped it."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}
        self._previous = ""
        self._latest = ""
        """The latest error, which the next line may continue."""
        self._margin = 0
        """The column at which a continuation would start, or 0 if the tool does not wrap."""
        self._in_warning = False
        self._last_tries: dict[str, str] = {}
        self._gaps_left = 0
        """The number of blank lines, from here on, at the last of which a paragraph ends."""
        self._unreachable_link = ""
        self._has_a_dead_link = False

    @property
    def lines(self) -> tuple[str, ...]:
        link = "" if self._has_a_dead_link else self._unreachable_link
        return tuple(dict.fromkeys(filter(None, (*self._found, self._latest, link))))[:_MAX_LINES]

    @property
    def is_in_a_paragraph(self) -> bool:
        """Whether the next line may still explain the latest error."""
        return bool(self._gaps_left)

    def feed(self, line: str) -> bool:
        """Parse the next line, and return whether it is an error or a part of one."""
        previous, self._previous = self._previous, line
        if self._margin and self._continues(line):
            return True
        if self.is_in_a_paragraph and self._explains(line):
            return True
        if is_a_bad_link(line):
            self._has_a_dead_link |= not is_only_unreachable(line)
            self._unreachable_link = f"A link is unreachable for now: {line.strip()}"
            return True
        if self._in_warning and not line.startswith(" "):
            self._in_warning = False
        start = _START.match(line)
        if start is None:
            return False
        match start.lastgroup:
            case "warning":
                self._in_warning = True
                return False
            case "cause" if self._in_warning:
                return False  # uv has recovered from this.
            case "poetry" if previous:
                return False  # It has no prefix, so only a blank line above marks it as an error.
            case "snap_task" if not self._follows_snap_failure(previous):
                return False
            case "pip_last_try":
                self._note_last_try(line)
                return False
            case "pip_gave_up":
                # pip skips an index that it cannot reach, and says why only in the warning.
                warning = self._last_tries.pop(_canonical(start["wanted"]), "")
                if warning and line.endswith("(from versions: none)"):
                    self._add(warning)
            case "headline" | "cause":
                self._in_warning = False
                self._margin = start.end()
            case "paragraph":
                self._gaps_left, line = 2, line.removeprefix("\u2502")
            case "craft":
                line = _ESCAPED_WRAP.sub(" ", line)
        self._add(line)
        return True

    def _add(self, line: str) -> None:
        if self._latest and len(self._found) < _MAX_LINES:
            self._found[self._latest] = None
        self._latest = line.strip()

    def _continues(self, line: str) -> bool:
        """Join the line to the latest error, if uv or snap has indented it as its continuation."""
        margin, text = line[: self._margin], line[self._margin :]
        if (
            text[:1].strip()
            and not margin.removeprefix("E").strip(" :\u2502")
            and not _QUOTED_SOURCE.match(text)
            and len(self._latest) < _MAX_LENGTH
        ):
            self._latest += f" {text.rstrip()}"
            return True
        self._margin = 0
        return False

    def _explains(self, line: str) -> bool:
        """Join the line to the latest error, if it is in the paragraph that explains that error."""
        text = line.lstrip("\u2502\u2575 ")
        self._gaps_left -= not text
        if re.match(r"on \S+ line \d+", text):  # Terraform quotes the source before it explains.
            self._gaps_left += 1
        if ": exit " in line or len(self._latest) > _MAX_LENGTH:
            self._gaps_left = 0
        elif text:
            self._latest += f" {text}"
        return bool(self._gaps_left)

    def _follows_snap_failure(self, previous: str) -> bool:
        """Return whether the previous line heads snap's list of failed tasks, or is in it."""
        return previous.endswith(_SNAP_TASKS) or previous.strip() == self._latest != ""

    def _note_last_try(self, warning: str) -> None:
        """Keep pip's last warning about a project, which ends in a path such as `/simple/ops/`."""
        if len(self._last_tries) < _MAX_LINES:
            self._last_tries[_canonical(warning.rstrip("/").rpartition("/")[2])] = warning


def _canonical(project: str) -> str:
    return _NAME_SEPARATORS.sub("-", project).lower()
