"""Run a charm's integration suite on a live Juju model, and heal it there."""
