"""From a list of checks to a delivered fix. `pipeline.py` has the whole of it."""
