"""The command lines that Juju 3.6 and 4.0 take, from the source of 3.6.26 and 4.0.14.

A name that ends in `=` takes a value, and `|` joins the names of one flag.
"""

from itertools import combinations

_MODEL = "model|m= "
_FORMAT = "format= output|o= "
_BOTH = {
    "add-model": "controller|c= config= credential= no-switch owner=",
    "config": _MODEL + _FORMAT + "file= reset= color no-color",
    "debug-log": _MODEL
    + "include|i= exclude|x= include-module= exclude-module= level|l= lines|n= limit= replay tail "
    "no-tail color utc location date ms retry retry-delay=",
    "deploy": _MODEL + "resource= base= channel= config= constraints= num-units|n= trust force",
    "destroy-model": "no-prompt destroy-storage release-storage force no-wait timeout|t=",
    "exec": _MODEL + _FORMAT + "unit|u= application|app|a= machine= all background wait= parallel",
    "integrate": _MODEL + "via=",
    "model-config": _MODEL + _FORMAT + "file= reset= color no-color ignore-read-only-fields",
    "models": _FORMAT + "controller|c= all exact-time user= uuid",
    "refresh": _MODEL
    + "path= switch= revision= channel= base= bind= config= resource= storage= force force-base "
    "force-units trust",
    "remove-application": _MODEL + "no-prompt destroy-storage force no-wait dry-run",
    "remove-relation": _MODEL + "force",
    "resolved": _MODEL + "all no-retry",
    "set-model-constraints": _MODEL,
    "show-model": _FORMAT,
    "show-secret": _MODEL + _FORMAT + "reveal revision|r= revisions",
    "ssh": _MODEL + "container= no-host-key-checks proxy pty",
    "status": _MODEL + _FORMAT + "relations integrations storage color no-color utc",
    "version": _FORMAT + "all",
}
_ONLY = {
    "3": {"status": "watch=", "debug-log": "include-label= exclude-label=", "wait-for": _MODEL},
    "4": {"debug-log": _FORMAT + "firehose include-labels= exclude-labels="},
}
_CLASHES = {
    "debug-log": "tail+no-tail no-tail+retry no-tail+lines tail+limit limit+lines replay+lines",
    "destroy-model": "destroy-storage+release-storage",
    "refresh": "switch+revision path+revision switch+path",
}


class Failed(SystemExit):
    def __init__(self, message, code):
        super().__init__(code)
        self.stderr = f"ERROR {message}\n"


def fail(message, code=1):
    raise Failed(message, code)


def parse(version, command, args):
    """The flags, each with the list of its values, and the other words. Misuse exits 2."""
    specs = [table[command] for table in (_BOTH, _ONLY[version[0]]) if command in table]
    if not specs:
        fail(f'juju: "{command}" is not a juju command. See "juju --help".', 2)
    known = {
        name: (spec.rstrip("=").split("|")[0], spec.endswith("="))
        for spec in " ".join(specs).split()
        for name in spec.rstrip("=").split("|")
    }
    flags, words, args = {}, [], list(args)
    while args:
        arg = args.pop(0)
        if arg == "--" or (command == "ssh" and words):
            return _checked(command, flags), [*words, *([] if arg == "--" else [arg]), *args]
        if not arg.startswith("-"):
            words.append(arg)
            continue
        name, _, value = arg[2:].partition("=") if arg[1] == "-" else (arg[1], "", arg[2:])
        if name not in known:
            fail(f"option provided but not defined: {arg}", 2)
        flag, takes_a_value = known[name]
        if takes_a_value and not value:
            value = args.pop(0) if args else fail(f"option needs an argument: {arg}", 2)
        if flag in ("lines", "limit") and not value.isdigit():
            fail(f'invalid value "{value}" for option {arg}', 2)
        flags.setdefault(flag, []).append(value)
    if words and command in ("debug-log", "models", "version"):
        fail(f"unrecognized args: {words}", 2)
    return _checked(command, flags), words


def _checked(command, flags):
    clashes = [set(pair.split("+")) for pair in _CLASHES.get(command, "").split()]
    for pair in combinations(flags, 2):
        if set(pair) in clashes:
            fail(f"setting --{pair[0]} and --{pair[1]} not valid", 2)
    if command == "debug-log" and flags.keys() & {"tail", "lines", "retry"}:
        fail("the real command would never end", 2)
    if (
        command == "destroy-model"
        and flags.keys() & {"no-wait", "timeout"}
        and "force" not in flags
    ):
        fail("--timeout can only be used with --force (dangerous)", 2)
    return flags
