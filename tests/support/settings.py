"""What the environment asks of a test run."""

import os

DEVICE = os.environ.get("TEST_DEVICE", "cpu")
ON_CPU = DEVICE == "cpu"

# TEST_SMALL=1 is for slow, emulated devices.
SMALL = os.environ.get("TEST_SMALL", "0") not in ("", "0")
SMALL_LIMIT = 20_000

# Another TEST_SEED gives every seeded test other data.
SEED = int(os.environ.get("TEST_SEED", "0"))
