"""Makes the peers reuse freed memory, as a tuned deployment would, and not map fresh pages."""

import os
import sys

# glibc reads these when a process starts.
SETTINGS = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    # Only the first arena holds blocks of any size, and JAX allocates from other threads.
    "MALLOC_ARENA_MAX": "1",
    # The cache keeps the slivers around an aligned block, which is then too small to be reused.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
}


def reuse_pages() -> None:
    """Restarts this process with the settings, unless it has them. Its workers inherit them."""
    if not SETTINGS.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | SETTINGS)


def untuned_environment() -> dict[str, str]:
    """The environment for a server, which must run as it does by default."""
    return {name: value for name, value in os.environ.items() if name not in SETTINGS}
