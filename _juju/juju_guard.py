"""Which juju commands an LLM may run. `-m` alone confines nothing."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from parrot._base.errors import Refused
from parrot._juju.flags import bare_command
from parrot._juju.lease import KEY

_NO_MODEL = {
    "version",
    "help",
    "whoami",
    "models",
    "controllers",
    "clouds",
    "regions",
    "info",
    "find",
}
_BEYOND_THE_MODEL = re.compile(
    r".*(controller|credential|cloud|k8s|user|backup|offer|saas|backend|password|ssh-key|-ha)s?(-.*)?"
    r"|(add|destroy|upgrade|show)-model|model-defaults?|switch|migrate|bootstrap|consume|grant"
    r"|revoke|(un)?register|log(in|out)|sync-.*|(en|dis)able-command|metadata|.*-relation-.*"
)
_NEVER_ENDS = {"debug-hooks", "debug-hook", "debug-code", "dashboard"}
_LOCAL_FILES = {"scp", "download", "attach-resource", "documentation"}
_READ_ONLY = re.compile(
    r"status|debug-log|(show|list)-.*|actions|operations|resources|storage|secrets|machines|spaces"
    r"|constraints|model-constraints|export-bundle|storage-pools|subnets"
)
_TARGET_FLAG = re.compile(r"--(model|controller)(=.*)?|-[A-Za-z]*m.*|-c.*")
_FILE_FLAG = re.compile(r"-o.*|--(output|file|filename|log-file|params|overlay|resource)(=.*)?")
_SECRET = re.compile(r"--reveal|--show-(secrets|password)|secret-get|agent\.conf|/run/secrets")
_LINES = re.compile(r"(?:-n|--lines)=?(\d*)")
_OTHER_MODEL = re.compile(r"[a-z].*[./].*")


def juju_argv(words: Sequence[str], model: str, builds: Collection[Path]) -> tuple[list[str], bool]:
    """The command aimed at the test model, and whether it may change that model."""
    command, *args = bare_command(_with_short_flags(words), "juju", ("-m", "--model"), model)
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
    if command in _NEVER_ENDS or any(arg.startswith(("--tail", "--watch")) for arg in args):
        raise Refused("that would never end; run it once, without --tail or --watch")
    if any(_SECRET.search(arg) for arg in args):
        raise Refused("that would reveal a secret; `secrets` and `show-secret` give the metadata")
    if command == "model-config" and any(KEY in arg for arg in args):
        raise Refused(f"{KEY} says which run of parrot this Juju model belongs to; leave it alone")
    own = args[: args.index("--")] if "--" in args else args
    if command != "ssh":  # whose later words belong to the remote command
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
    if command == "wait-for":  # its own subcommand comes before the flag
        if args[:1] == ["model"]:
            raise Refused("wait for an application or a unit of the test model")
        return ["juju", command, *args[:1], "-m", model, *args[1:]], False
    return ["juju", command, "-m", model, *args], changes


def _with_short_flags(words: Sequence[str]) -> list[str]:
    """Juju reads `--m x` and `--m=x` as `-m x`. What follows `--` is not for Juju to read."""
    end = words.index("--") if "--" in words else len(words)
    own = [re.sub(r"(?s)^--([A-Za-z])(?:$|=(.*))", r"-\1\2", word) for word in words[:end]]
    return [*own, *words[end:]]


def _debug_log_args(args: Sequence[str]) -> list[str]:
    """`-n 50` would tail, and is an error beside `--no-tail`. `--limit 50` gives the same lines."""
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
    if not (lines := _LINES.fullmatch(arg)):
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
        reads_file = re.search(r"=@|#file=", arg) or _FILE_FLAG.fullmatch(arg)
        if (names_file and value not in allowed) or reads_file:
            raise Refused("the only local file that juju may use is a build from pack_charm")
    if command in _LOCAL_FILES:
        raise Refused(
            f"juju {command} uses the runner's files; use ssh or exec to look inside a unit"
        )
