"""This process's resident memory, on Linux."""

import re
from pathlib import Path


def status_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    if not found:
        raise OSError(f"/proc/self/status has no {field}")
    return int(found[1]) << 10


def forget_peak() -> int:
    """Gives the resident size, which is then the peak too."""
    Path("/proc/self/clear_refs").write_text("5")
    return status_bytes("VmRSS")
