"""Time `navblip detect` and `navblip eval` on a COCO data set repeated to each size.

python benchmarks/scale.py DATA/train/hit-uav 10 1000 10000
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from navblip_ros.files import read_json, write_json


def repeat(source: Path, count: int, folder: Path) -> None:
    content, boxes_of = read_json(source / "annotations.json"), defaultdict(list)
    for box in content["annotations"]:
        boxes_of[box["image_id"]].append(box)
    images, boxes = [], []
    (folder / "images").mkdir()
    for number, image in enumerate(islice(cycle(content["images"]), count)):
        name = f"{number}_{image['file_name']}"
        (folder / "images" / name).symlink_to(source.resolve() / "images" / image["file_name"])
        images.append(image | {"id": number, "file_name": name})
        boxes += [box | {"image_id": number} for box in boxes_of[image["id"]]]
    write_json(folder / "annotations.json", content | {"images": images, "annotations": boxes})


def measure(*arguments: object) -> str:
    command = [sys.executable, "-m", "navblip_ros", *map(str, arguments), "--model", "nano"]
    started_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return f"{time.perf_counter() - started_s:.1f} s, {usage.ru_maxrss >> 10} MB"


if __name__ == "__main__":
    print("| Images | detect | eval |")
    for count in map(int, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as scratch:
            repeat(Path(sys.argv[1]), count, Path(scratch))
            detect = measure("detect", Path(scratch, "images"))
            print(f"| {count} | {detect} | {measure('eval', scratch)} |", flush=True)
