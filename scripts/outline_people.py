"""Copy a COCO data set's labels, with a model-made outline for each whole person that lacks one.

    scripts/dev python scripts/outline_people.py DATA/train/coco-people runs/coco-people

Training cuts outlined people out and pastes them on ground seen from above.
"""

import argparse
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm
from transformers import SamModel, SamProcessor

from navblip_ros.files import read_json, write_json
from navblip_ros.geometry.frames import Array
from navblip_ros.perception.boxes import iou
from navblip_ros.perception.photos import read_image

MODEL = "facebook/sam-vit-base"
# The model's time goes on its whole square input, so many people share one.
_SHEET_PX, _COLUMNS, _ROWS = 1024, 5, 3
_CELL_WH = np.array([_SHEET_PX // _COLUMNS, _SHEET_PX // _ROWS])
_LEAST_HEIGHT_PX, _LEAST_TALLNESS = 44, 1.6
# The outline of someone half hidden is in pieces, or falls short of the labelled box.
_LEAST_CONFIDENCE, _LEAST_BOX_IOU, _LEAST_PIECE = 0.85, 0.8, 0.95


def lacks_outline(person: dict[str, Any]) -> bool:
    width, height = person["bbox"][2:]
    whole = height >= max(_LEAST_HEIGHT_PX, _LEAST_TALLNESS * width)
    return whole and not person.get("segmentation") and not person.get("iscrowd")


def outline_sheet(
    model: SamModel, processor: SamProcessor, people: list[dict[str, Any]], paths: dict[int, Path]
) -> None:
    sheet = np.zeros((_SHEET_PX, _SHEET_PX, 3), np.uint8)
    placed = []
    for number, person in enumerate(people):
        corner, size = np.reshape(person["bbox"], (2, 2))
        zoom = 0.88 * (_CELL_WH / size).min()
        shift = _CELL_WH / 2 - zoom * (corner + size / 2)
        left, top = origin = _CELL_WH * (number % _COLUMNS, number // _COLUMNS)
        sheet[top : top + _CELL_WH[1], left : left + _CELL_WH[0]] = cv2.warpAffine(
            read_image(paths[person["image_id"]]),
            np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2]),
            _CELL_WH.tolist(),
        )
        box_xyxy = (np.array([corner, corner + size]) * zoom + shift + origin).ravel()
        placed.append((box_xyxy, zoom, shift + origin))
    boxes = [[box_xyxy.tolist() for box_xyxy, _, _ in placed]]
    inputs = processor(sheet[..., ::-1].copy(), input_boxes=boxes, return_tensors="pt")
    with torch.no_grad(), torch.autocast("cpu"):
        found = model(inputs["pixel_values"], input_boxes=inputs["input_boxes"].float())
    sure, best = found.iou_scores[0].float().max(dim=1)
    for number, (person, (box_xyxy, zoom, shift)) in enumerate(zip(people, placed, strict=True)):
        outline = traced(found.pred_masks[0, number, best[number]].float().numpy(), box_xyxy)
        if outline is not None and sure[number] >= _LEAST_CONFIDENCE:
            person["segmentation"] = [((outline - shift) / zoom).round(1).ravel().tolist()]
            person["outlined_by"] = MODEL


def traced(logits: Array, box_xyxy: Array) -> Array | None:
    mask = cv2.resize(logits, (_SHEET_PX, _SHEET_PX), interpolation=cv2.INTER_CUBIC) > 0
    pieces, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(piece) for piece in pieces])
    if areas.max(initial=0) <= _LEAST_PIECE * areas.sum():
        return None
    outline: Array = cv2.approxPolyDP(pieces[areas.argmax()], 1.0, True)[:, 0] + 0.5
    bounds = np.concatenate([outline.min(axis=0), outline.max(axis=0)])
    return outline if iou(bounds, box_xyxy) >= _LEAST_BOX_IOU else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path, help="a folder with images/ and annotations.json")
    parser.add_argument("output", type=Path, help="a new folder")
    options = parser.parse_args()
    coco = read_json(options.dataset / "annotations.json")
    options.output.mkdir(parents=True)
    (options.output / "images").symlink_to((options.dataset / "images").resolve())
    paths = {
        image["id"]: options.dataset / "images" / Path(image["file_name"]).name
        for image in coco["images"]
    }
    ids = {category["id"] for category in coco["categories"] if category["name"] == "person"}
    people = [
        each for each in coco["annotations"] if each["category_id"] in ids and lacks_outline(each)
    ]
    model, processor = SamModel.from_pretrained(MODEL), SamProcessor.from_pretrained(MODEL)
    for start in tqdm(range(0, len(people), _COLUMNS * _ROWS), "outlining"):
        outline_sheet(model, processor, people[start : start + _COLUMNS * _ROWS], paths)
    write_json(options.output / "annotations.json", coco)
    print(f"outlined {sum('outlined_by' in each for each in people)} of {len(people)} people")


if __name__ == "__main__":
    main()
