"""Treadle's benchmarks beside PyTorch. Run `python -m bench --help`."""
