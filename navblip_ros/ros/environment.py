"""The environment that the node runs in, and that the doctor listens in."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory


def node_environment() -> dict[str, str]:
    """Only the variables that the user has not set."""
    on_loopback = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or os.environ.get(
        "ROS_AUTOMATIC_DISCOVERY_RANGE"
    ) in ("LOCALHOST", "OFF")
    profile = "fastdds_loopback.xml" if on_loopback else "fastdds.xml"
    config = Path(get_package_share_directory("navblip_ros"), "config")
    defaults = {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(config / profile),
        # glibc would otherwise map and unmap every frame, which triples the CPU that one takes.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
        # Our matrices are tiny, and idle BLAS threads spin.
        "OPENBLAS_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] [{name}] {message}",
    }
    return {name: value for name, value in defaults.items() if name not in os.environ}
