"""tensord, timed through HTTP, against NumPy and PyTorch in-process. Run scripts/bench."""
