"""Turning a fix into a rule, and getting that rule to the rules repository."""
