"""Hold an LLM's juju and kubectl commands to the suite's Juju model and its namespace.

Adding `-m` or `-n` is not enough, since a later flag or another subcommand overrides it.
"""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from parrot._base.errors import Refused
from parrot._juju.juju_cli import LEASE_KEY

# juju
_NO_MODEL = {
    *("version", "help", "whoami", "models", "controllers", "clouds", "regions"),
    *("info", "find"),
}
_BEYOND_THE_MODEL = re.compile(
    r".*(controller|credential|cloud|k8s|user|backup|offer|saas|backend|password|ssh-key|-ha)s?(-.*)?"
    r"|(add|destroy|upgrade|show)-model|model-defaults?|switch|migrate|bootstrap|consume|grant"
    r"|revoke|(un)?register|log(in|out)|sync-.*|(en|dis)able-command|metadata|.*-relation-.*"
)
_ENDLESS_COMMANDS = {"debug-hooks", "debug-hook", "debug-code", "dashboard"}
_FILE_COMMANDS = {"scp", "download", "attach-resource", "documentation"}
_READ_ONLY = re.compile(
    r"status|debug-log|(show|list)-.*|actions|operations|resources|storage|secrets|machines|spaces"
    r"|constraints|model-constraints|export-bundle|storage-pools|subnets"
)
_TARGET_FLAG = re.compile(r"--(model|controller)(=.*)?|-[A-Za-z]*m.*|-c.*")
_JUJU_FILE_FLAG = re.compile(
    r"-o.*|--(output|file|filename|log-file|params|overlay|resource)(=.*)?"
)
_JUJU_SECRET = re.compile(r"--reveal|--show-(secrets|password)|secret-get|agent\.conf|/run/secrets")
_LINES = re.compile(r"(?:-n|--lines)=?(\d*)")
_OTHER_MODEL = re.compile(r"[a-z].*[./].*")

# kubectl
_READING = {
    *("get", "describe", "logs", "top", "events", "wait"),
    *("explain", "version", "api-resources", "api-versions"),
}
_CHANGING = {
    *("create", "delete", "patch", "label", "annotate", "set", "expose"),
    *("scale", "autoscale", "rollout", "exec", "run"),
}
_OTHER_TARGET_FLAG = re.compile(
    r"--(namespace|kubeconfig|kuberc|context|cluster|server|token|user(name)?|password|as(-\w+)*|raw"
    r"|client-\w+|certificate-authority|insecure-\S+|tls-\S+|overrides|privileged|proxy-url)(=.*)?"
)
_KUBECTL_FILE_FLAG = re.compile(
    r"--(filename|kustomize|from-(env-)?file|patch-file|cache-dir|profile(-output)?|template)(=.*)?"
    r"|(-o=?|--output=)?(go-template|jsonpath|custom-columns|template)-?file.*"
)
_ENDLESS_FLAG = re.compile(r"--(follow|watch|watch-only|stdin|tty|attach|edit)(=.*)?")
_SWITCHES = "AfwitRpq"  # These short flags take no value, and so can hide another behind them.
_KUBECTL_SECRET = re.compile(
    r"(^|,)secrets?([./,]|$)|/run/secrets|agent\.conf|secret-get", re.IGNORECASE
)


def juju_argv(words: Sequence[str], model: str, builds: Collection[Path]) -> tuple[list[str], bool]:
    """Return the command aimed at the Juju model, and whether it may change that.

    Raise Refused for a command that is not allowed. `builds` are the only local files that it may
    use.
    """
    command, *args = _bare_command(_with_short_flags(words), "juju", ("-m", "--model"), model)
    if command == "show-model" and not args:
        args = [model]
    if command in _NO_MODEL or (command == "show-model" and args[0] == model):
        if any(arg.startswith("-") and not arg.startswith("--format") for arg in args):
            raise Refused(f"juju {command} takes only --format here")
        return ["juju", command, *args], False
    if not re.fullmatch(r"[a-z][a-z0-9-]*", command):
        raise Refused("start with the subcommand, as in: status --relations")
    if _BEYOND_THE_MODEL.fullmatch(command):
        raise Refused(
            f"juju {command} reaches beyond the test model; try status, config or debug-log"
        )
    if command in _ENDLESS_COMMANDS or any(arg.startswith(("--tail", "--watch")) for arg in args):
        raise Refused("that would never end; run it once, without --tail or --watch")
    if any(_JUJU_SECRET.search(arg) for arg in args):
        raise Refused("that would reveal a secret; `secrets` and `show-secret` give the metadata")
    if command == "model-config" and any(LEASE_KEY in arg for arg in args):
        raise Refused(
            f"{LEASE_KEY} says which run of parrot this Juju model belongs to; leave it alone"
        )
    own = args[: args.index("--")] if "--" in args else args
    if command != "ssh":  # Its later words belong to the remote command.
        _refuse_local_files(command, own, builds)
    if any(_TARGET_FLAG.fullmatch(arg) for arg in own):
        raise Refused(
            f"only the model {model} may be used; leave out -m and -c, or put them after --"
        )
    if command in ("integrate", "relate", "add-relation") and any(map(_OTHER_MODEL.fullmatch, own)):
        raise Refused("that names an offer of another model; relate applications of this one")
    if command == "debug-log":
        args = _debug_log_args(args)
    sets_config = any(("=" in arg and arg[0] != "-") or arg.startswith("--reset") for arg in args)
    changes = (
        sets_config if command in ("config", "model-config") else not _READ_ONLY.fullmatch(command)
    )
    if command == "wait-for":  # Its own subcommand comes before the flag.
        if args[:1] == ["model"]:
            raise Refused("wait for an application or a unit of the test model")
        return ["juju", command, *args[:1], "-m", model, *args[1:]], False
    return ["juju", command, "-m", model, *args], changes


def _with_short_flags(words: Sequence[str]) -> list[str]:
    """Rewrite `--m x` and `--m=x` as `-m x`, which is how Juju reads them, up to any `--`."""
    end = words.index("--") if "--" in words else len(words)
    own = [re.sub(r"(?s)^--([A-Za-z])(?:$|=(.*))", r"-\1\2", word) for word in words[:end]]
    return [*own, *words[end:]]


def _debug_log_args(args: Sequence[str]) -> list[str]:
    """Return arguments with which `debug-log` ends.

    `-n 50` would tail, and is an error beside `--no-tail`. `--limit 50` gives the same lines.
    """
    if any(arg.startswith("--firehose") for arg in args):
        raise Refused("--firehose shows every Juju model of the controller; leave it out")
    if any(arg.startswith("--retry") for arg in args):
        raise Refused("that would never end; run it once, without --retry")
    kept = [arg for arg in args if arg != "--no-tail"]
    if any(_LINES.fullmatch(arg) for arg in kept):
        # With --replay, a limit would give the first lines and not the last.
        kept = [_as_a_limit(arg) for arg in kept if arg != "--replay"]
    if not any(arg.startswith(("--limit", "--replay")) for arg in kept):
        return ["--replay", "--no-tail", *kept]
    return ["--no-tail", *kept]


def _as_a_limit(arg: str) -> str:
    lines = _LINES.fullmatch(arg)
    if not lines:
        return arg
    return f"--limit={lines[1]}" if lines[1] else "--limit"


def _refuse_local_files(command: str, args: Sequence[str], builds: Collection[Path]) -> None:
    allowed = set(map(str, builds))
    for index, arg in enumerate(args):
        value = arg.partition("=")[2] if arg.startswith("--") else arg
        option = args[index - 1] if index else ""
        is_path = (
            value.startswith(("/", ".", "~")) or option == "--path" or arg.startswith("--path=")
        )
        names_file = command in ("deploy", "refresh") and (
            is_path or value.endswith((".yaml", ".charm"))
        )
        reads_file = re.search(r"=@|#file=", arg) or _JUJU_FILE_FLAG.fullmatch(arg)
        if (names_file and value not in allowed) or reads_file:
            raise Refused("the only local file that juju may use is a build from pack_charm")
    if command in _FILE_COMMANDS:
        raise Refused(
            f"juju {command} uses the runner's files; use ssh or exec to look inside a unit"
        )


def kubectl_argv(
    words: Sequence[str], namespace: str, kinds: Callable[[bool], set[str]]
) -> tuple[list[str], bool]:
    """Return the command aimed at the namespace, and whether it may change that.

    Raise Refused for a command that is not allowed. `kinds(namespaced)` lists every name that the
    cluster has for resources of that scope.
    """
    verb, *args = _bare_command(words, "kubectl", ("-n", "--namespace"), namespace)
    if verb not in _READING | _CHANGING:
        raise Refused(f"start with one of these verbs: {', '.join(sorted(_READING | _CHANGING))}")
    own = args[: args.index("--")] if "--" in args and verb in ("exec", "run") else args
    flags = [arg.replace("_", "-") for arg in own]  # kubectl takes both in a flag's name.
    letters = {letter for arg in own for letter in _short_flags(arg)}
    if letters & set("ns") or any(map(_OTHER_TARGET_FLAG.fullmatch, flags)):
        raise Refused(f"only the namespace {namespace} may be used; leave out -n and its kin")
    if letters & set("witfk") or any(map(_ENDLESS_FLAG.fullmatch, flags)):
        raise Refused(
            "-f, -w, -i and their kin never end or read a file; run it once, without them"
        )
    if any(map(_KUBECTL_FILE_FLAG.fullmatch, flags)):
        raise Refused("kubectl may not use the runner's files; pass values inline")
    if any(_KUBECTL_SECRET.search(arg) for arg in args) or (verb == "create" and "token" in args):
        raise Refused("that would reveal or touch a secret; describe the pod that uses it instead")
    changes = verb in _CHANGING and not (
        verb == "rollout" and args[:1] in (["status"], ["history"])
    )
    if "A" in letters or any(flag.startswith("--all-namespaces") for flag in flags):
        formats = [arg for arg in own if arg.startswith("--output") or "o" in _short_flags(arg)]
        shown = " ".join(own)
        is_table = len(formats) == len(re.findall(r"(?:-o|--output)[= ]?(?:wide|name)\b", shown))
        if verb not in ("get", "top", "events") or not is_table:
            raise Refused("across namespaces, only the tables of get, top and events are allowed")
    if changes and verb not in ("exec", "run"):
        _require_namespaced(verb, own[1:] if verb in ("set", "rollout") else own, kinds)
    return ["kubectl", "-n", namespace, verb, *args], changes


def _short_flags(arg: str) -> str:
    """Return the letters of the flags in a word such as `-Aoyaml`."""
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
    """Return the plural, short and singular names in `kubectl api-resources --no-headers`."""
    rows = [line.lower().split() for line in table.splitlines() if len(line.split()) >= 4]
    names = {name for row in rows for name in (row[0], row[-1], *"".join(row[1:-3]).split(","))}
    return names - {""}


def _bare_command(
    words: Sequence[str], program: str, flags: tuple[str, str], own: str
) -> list[str]:
    """Return the words without the program's name, or a flag that only repeats the target."""
    kept = list(words[1:] if list(words[:1]) == [program] else words)
    for flag in flags:
        if flag in kept and kept[kept.index(flag) + 1 :][:1] == [own]:
            del kept[kept.index(flag) : kept.index(flag) + 2]
    return [word for word in kept if word != f"{flags[1]}={own}"] or [""]
