"""Which kubectl commands an LLM may run. A later `-n`, `-A` or `delete ns` would beat `-n`."""

import re
from collections.abc import Callable, Sequence

from parrot._base.errors import Refused
from parrot._juju.flags import bare_command

_READING = {
    "get",
    "describe",
    "logs",
    "top",
    "events",
    "explain",
    "wait",
    "version",
    "api-resources",
    "api-versions",
}
_CHANGING = {
    "delete",
    "patch",
    "label",
    "annotate",
    "scale",
    "create",
    "expose",
    "autoscale",
    "set",
    "rollout",
    "exec",
    "run",
}
_ELSEWHERE = re.compile(
    r"--(namespace|kubeconfig|kuberc|context|cluster|server|token|user(name)?|password|as(-\w+)*|raw"
    r"|client-\w+|certificate-authority|insecure-\S+|tls-\S+|overrides|privileged|proxy-url)(=.*)?"
)
_LOCAL_FILE = re.compile(
    r"--(filename|kustomize|from-(env-)?file|patch-file|cache-dir|profile(-output)?|template)(=.*)?"
    r"|(-o=?|--output=)?(go-template|jsonpath|custom-columns|template)-?file.*"
)
_ENDLESS = re.compile(r"--(follow|watch|watch-only|stdin|tty|attach|edit)(=.*)?")
_SWITCHES = "AfwitRpq"  # short flags that take no value, and so can hide another behind them
_SECRETS = re.compile(r"(^|,)secrets?([./,]|$)|/run/secrets|agent\.conf|secret-get", re.IGNORECASE)


def kubectl_argv(
    words: Sequence[str], namespace: str, kinds: Callable[[bool], set[str]]
) -> tuple[list[str], bool]:
    """The command aimed at the test namespace, and whether it may change it.

    `kinds(namespaced)` lists every name that the cluster has for resources of that scope.
    """
    verb, *args = bare_command(words, "kubectl", ("-n", "--namespace"), namespace)
    if verb not in _READING | _CHANGING:
        raise Refused(f"start with one of these verbs: {', '.join(sorted(_READING | _CHANGING))}")
    own = args[: args.index("--")] if "--" in args and verb in ("exec", "run") else args
    letters = {letter for arg in own for letter in _short_flags(arg)}
    if letters & set("ns") or any(_ELSEWHERE.fullmatch(arg.replace("_", "-")) for arg in own):
        raise Refused(f"only the namespace {namespace} may be used; leave out -n and its kin")
    if letters & set("witfk") or any(_ENDLESS.fullmatch(arg.replace("_", "-")) for arg in own):
        raise Refused(
            "-f, -w, -i and their kin never end or read a file; run it once, without them"
        )
    if any(_LOCAL_FILE.fullmatch(arg.replace("_", "-")) for arg in own):
        raise Refused("kubectl may not use the runner's files; pass values inline")
    if any(_SECRETS.search(arg) for arg in args) or (verb == "create" and "token" in args):
        raise Refused("that would reveal or touch a secret; describe the pod that uses it instead")
    changes = verb in _CHANGING and not (
        verb == "rollout" and args[:1] in (["status"], ["history"])
    )
    if "A" in letters or any(arg.replace("_", "-").startswith("--all-namespaces") for arg in own):
        formats = [arg for arg in own if arg.startswith("--output") or "o" in _short_flags(arg)]
        shown = " ".join(own)
        is_table = len(formats) == len(re.findall(r"(?:-o|--output)[= ]?(?:wide|name)\b", shown))
        if verb not in ("get", "top", "events") or not is_table:
            raise Refused("across namespaces, only the tables of get, top and events are allowed")
    if changes and verb not in ("exec", "run"):
        _require_namespaced(verb, own[1:] if verb in ("set", "rollout") else own, kinds)
    return ["kubectl", "-n", namespace, verb, *args], changes


def _short_flags(arg: str) -> str:
    if not re.match(r"-[A-Za-z]", arg):
        return ""
    switches = len(arg[1:]) - len(arg[1:].lstrip(_SWITCHES))
    return arg[1 : switches + 2]


def _require_namespaced(verb: str, args: Sequence[str], kinds: Callable[[bool], set[str]]) -> None:
    def kind(text: str) -> str:
        return re.split(r"[./]", text.lower())[0]

    first = {kind(part) for part in (args[0] if args else "").split(",")}
    others = {kind(arg) for arg in args if "/" in arg and "=" not in arg}
    if not first <= kinds(True) or (first | others) & kinds(False):
        raise Refused(
            f"kubectl {verb} must be followed by a namespaced kind, as in: delete pod NAME. "
            "Cluster-wide resources are read-only"
        )


def parse_kinds(table: str) -> set[str]:
    """Plural, short and singular names from `kubectl api-resources --no-headers`."""
    rows = [line.lower().split() for line in table.splitlines() if len(line.split()) >= 4]
    return {name for row in rows for name in (row[0], row[-1], *"".join(row[1:-3]).split(","))} - {
        ""
    }
