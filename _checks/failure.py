"""What is known about one red run of a check."""

from dataclasses import dataclass, field

from parrot._checks.log import Log


@dataclass(frozen=True)
class Evidence:
    """The state of a Juju model when its suite failed."""

    cause: str = ""
    sections: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        parts = [f"Likely cause: {self.cause}"] if self.cause else []
        return "\n\n".join(
            [*parts, *(f"{title}:\n{text}" for title, text in self.sections.items())]
        )


@dataclass(frozen=True)
class Failure:
    log: Log
    evidence: Evidence = field(default_factory=Evidence)
    rewritten: tuple[str, ...] = ()
    """Files that changed during the first run, perhaps because the check fixes them."""

    def facts(self) -> dict[str, str]:
        """What a rule's `when` is matched against, apart from the names of the run."""
        return self.log.facts(str(self.evidence)) | {
            "digest": self.log.digest,
            "rewritten": "\n".join(self.rewritten),
        }
