"""The policy gate: does a diff meet the checks, or only silence them?"""

from parrot._workspace.policy.gate import judge, size_refusal
from parrot._workspace.policy.ruling import Policy, Ruling

__all__ = ["Policy", "Ruling", "judge", "size_refusal"]
