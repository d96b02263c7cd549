"""Judging a fix: the gate, the check itself, experiments and the other envs."""
