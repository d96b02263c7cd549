"""The steps of healing a check, which `_heal.py` puts in order."""
