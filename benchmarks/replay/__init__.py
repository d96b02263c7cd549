"""The parts of the benchmark on real history, which history.py describes and runs."""
