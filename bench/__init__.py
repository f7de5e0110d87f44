"""tensord, timed through HTTP, against NumPy and PyTorch in-process. Run scripts/bench."""

import sys
from pathlib import Path

# The jobs are written with the Python client, which a host with no network cannot install.
sys.path.append(str(Path(__file__).parents[1] / "clients/python/src"))
