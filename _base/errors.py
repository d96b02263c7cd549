"""The ways a run ends early. Each message names the cause and, where there is one, the remedy."""


class ParrotError(Exception):
    """An expected failure, shown as one line and no traceback."""

    exit_code = 1


class SetupError(ParrotError):
    """Parrot was called or set up wrongly."""

    exit_code = 2


class Lacking(SetupError):
    """A check cannot run for want of something that parrot could not provide."""


class Refused(ParrotError):
    """A guard refused a tool call or an action."""


class Outdated(ParrotError):
    """A newer commit, or the end of its pull request, has left this job with nothing to do."""


class ParrotHealed(ParrotError):
    """A fix exists. CI stays red until a person merges it."""

    def __init__(self, message: str, pr_url: str | None = None) -> None:
        super().__init__(message)
        self.pr_url = pr_url


class Interrupted(BaseException):
    """A signal arrived. This is not an Exception, because theow swallows those."""

    def __init__(self, signum: int) -> None:
        super().__init__(signum)
        self.exit_code = 128 + signum


class Escaping(BaseException):
    """An error on its way out of theow's loop, which would take an Exception for a red check."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error
