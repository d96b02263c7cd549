"""Describe TFLint. Its `--fix` is not used, since that deletes a module's unused inputs."""

from parrot._checks.checker import LINE, PATH, PLACE, Checker, LLMUse, Pattern, Role

_LEVEL = r"(?:Error|Warning|Notice)"
_FINDING = r"(?:\[Fixable\] )?(?P<message>.+) \((?P<code>[a-z]+(?:_[a-z0-9]+)+)\)$"

CHECKER = Checker(
    name="tflint",
    role=Role.LINT,
    is_python=False,
    is_check=lambda args: "--init" not in args,
    patterns=(
        Pattern(rf"  on {PATH} line {LINE}", after=rf"{_LEVEL}: {_FINDING}"),
        Pattern(rf"{PLACE}:\d+: {_LEVEL} - {_FINDING}"),
    ),
    llm=LLMUse(start=r"--recursive$", example="tflint --recursive"),
    settings_files=r"\.tflint\.(?:hcl|json)",
    directive_anywhere=r"tflint-ignore(?:-file)?: *\S*",
)
