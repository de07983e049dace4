"""What to look for, with which model, and how much to spend on a frame."""

from typing import Any, Literal

from pydantic import field_validator

from navblip_ros.schema import Schema, setting


class PerceptionSettings(Schema):
    prompts: list[str] = setting(
        ["person", "car"],
        "What to look for. 'car|van' gives one label two phrasings; '-shadow' is a negative.",
        live=True,
    )
    queries_file: str = setting(
        "", "A YAML file of queries, used in place of prompts. Empty for none.", live=True
    )
    model: str = setting(
        "auto", "nano, open, a model folder, or auto: nano if it knows every phrase, else open."
    )
    backend: Literal["auto", "tensorrt", "cuda", "cpu"] = setting(
        "auto", "The inference runtime. One that is named and missing is an error."
    )
    precision: Literal["auto", "fp32", "fp16", "int8"] = setting(
        "auto", "The network's number format; auto is fp16 on TensorRT and fp32 elsewhere."
    )
    threads: int = setting(0, "CPU threads for inference; 0 chooses.", low=0, high=256)
    threshold: float = setting(
        0.0,
        "The least score, for queries that set none. 0 takes the model's default, and with nano "
        "half of that for what is tracked already.",
        low=0.0,
        high=1.0,
        live=True,
    )
    frame_budget_px: int = setting(
        0,
        "Network input pixels to spend on a frame in flight; 0 is the whole frame and one tile.",
        "px",
        low=0,
        high=100_000_000,
        live=True,
    )
    max_detections: int = setting(
        1000, "The most boxes reported for one frame.", low=1, high=100_000, live=True
    )

    @field_validator("prompts", mode="before")
    @classmethod
    def _split_prompts(cls, prompts: Any) -> Any:
        """Launch arguments and options are text: `person, red car` or `['person', 'red car']`."""
        if not isinstance(prompts, str):
            return prompts
        entries = (entry.strip().strip("'\"") for entry in prompts.strip().strip("[]").split(","))
        return [entry for entry in entries if entry]
