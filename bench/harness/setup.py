"""A record of what a run was measured on."""

import os
import platform
from datetime import UTC, datetime
from typing import Any

import treadle as td

# These only say where files are. Any other variable of Treadle's changes its settings.
PATH_VARIABLES = ("TREADLE_NVRTC", "TREADLE_CACHE_DIR")


def describe(
    devices: list[td.Device], versions: dict[str, str], settings: dict[str, Any]
) -> dict[str, Any]:
    switches = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("TREADLE_") and name not in PATH_VARIABLES
    }
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "system": platform.platform(),
        "hardware": {str(device): device.name for device in [td.device("cpu"), *devices]},
        "versions": {"Treadle": td.__version__, **versions},
        "settings": settings | switches,
    }
