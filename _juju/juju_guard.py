"""Which juju commands a model may run. `-m` alone confines nothing."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from parrot._base.errors import Refused
from parrot._juju.flags import bare_command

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
_FILE_FLAG = re.compile(r"-o.*|--(output|file|filename|params|overlay|resource)(=.*)?")
_SECRET = re.compile(r"--reveal|--show-(secrets|password)|secret-get|agent\.conf|/run/secrets")
_OTHER_MODEL = re.compile(r"[a-z].*[./].*")


def juju_argv(words: Sequence[str], model: str, builds: Collection[Path]) -> tuple[list[str], bool]:
    """The command aimed at the test model, and whether it may change that model."""
    command, *args = bare_command(words, "juju", ("-m", "--model"), model)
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
        bounded = any(arg.startswith(("-n", "--lines", "--limit")) for arg in args)
        args = [arg for arg in args if arg not in ("--no-tail", "--replay")]
        args = [*(["--replay"] * (not bounded)), "--no-tail", *args]
    sets_config = any(("=" in arg and arg[0] != "-") or arg.startswith("--reset") for arg in args)
    changes = (
        sets_config if command in ("config", "model-config") else not _READ_ONLY.fullmatch(command)
    )
    if command == "wait-for":  # its own subcommand comes before the flag
        if args[:1] == ["model"]:
            raise Refused("wait for an application or a unit of the test model")
        return ["juju", command, *args[:1], "-m", model, *args[1:]], False
    return ["juju", command, "-m", model, *args], changes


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
