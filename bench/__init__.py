"""tensord, timed through HTTP, against libraries in-process. Run scripts/bench."""

import sys
from pathlib import Path

# The jobs import the Python client from source, since an offline host cannot install it.
sys.path.append(str(Path(__file__).parents[1] / "clients/python/src"))
