"""The policy gate: does a diff meet the checks, or only silence them?"""

from parrot._gate.gate import judge, size_refusal
from parrot._gate.ruling import Policy, Ruling

__all__ = ["Policy", "Ruling", "judge", "size_refusal"]
