"""Speed, measured against a baseline in the same run. `python -m benchmarks --help` says how."""
