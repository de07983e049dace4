"""A frame in, labelled boxes out: the one path for flight, replay and every command."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from navblip_ros.errors import InputError
from navblip_ros.geometry.camera import CameraPose
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import CLEAR_SCENE, Metadata
from navblip_ros.model.phrases import normalise
from navblip_ros.model.queries import QuerySet, parse_prompts, read_queries
from navblip_ros.model.store import Model, choose_model, load_model, refuse_a_stalling_load
from navblip_ros.perception.colours import mean_colours_bgr
from navblip_ros.perception.columns import Columns
from navblip_ros.perception.decoding import Proposals, decode
from navblip_ros.perception.matching import Matcher
from navblip_ros.perception.planner import EYESIGHT, Plan, Planner
from navblip_ros.perception.settings import PerceptionSettings
from navblip_ros.perception.shot import Shot
from navblip_ros.perception.turns import Turns
from navblip_ros.perception.views import View
from navblip_ros.state import Detections


class Detector:
    def __init__(
        self,
        settings: PerceptionSettings,
        *,
        may_build: bool = True,
        model: Model | None = None,
        queries: QuerySet | None = None,
    ) -> None:
        """`model` and `queries`, where given, stand in for the ones that the settings name."""
        self.settings = settings
        queries = queries or _queries(settings, PerceptionSettings().prompts)
        self.model = model or load_model_for(settings, queries, may_build)
        self.labels = queries.labels
        threshold = settings.threshold or self.model.default_threshold
        self._eye = EYESIGHT[self.model.encoder]
        faint_share = 1.0 if settings.threshold else self._eye.faint_share
        self.matcher = Matcher(Columns(self.model, queries), queries, threshold, faint_share)
        self.least_score = float(self.matcher.thresholds.min())
        self.frames_per_sweep = 1
        self._planner: Planner | None = None
        self._turns = Turns(settings.frame_budget_px, self._eye.slow)
        self._scene = np.array(CLEAR_SCENE, np.float32)

    def with_settings(self, settings: PerceptionSettings) -> "Detector":
        """A detector for new prompts. This one is untouched and may run meanwhile."""
        queries = _queries(settings, self.settings.prompts)
        # Of the settings that choose a model, only the phrases change in flight.
        if _model_name(settings, queries) != _model_name(self.settings, self.matcher.queries):
            try:
                refuse_a_stalling_load(_model_name(settings, queries), settings.backend)
                return Detector(settings, may_build=False, queries=queries)
            except InputError:
                # A faster model that is not built is no reason to refuse what this one can do.
                if settings.model.lower() != "auto" or self.model.encoder != "open":
                    raise
        return Detector(settings, model=self.model, queries=queries)

    def without_thresholds(self) -> "Detector":
        """For drawing whole curves of precision against recall."""
        eager = copy.copy(self)
        eager.matcher = self.matcher.without_thresholds()
        return eager

    def detect(
        self,
        image_bgr: Array,
        metadata: Metadata,
        camera: CameraPose | None,
        *,
        focus_xyxy: Array | None = None,
        target_label: str | None = None,
        every_view: bool = False,
        with_faint: bool = False,
    ) -> Detections:
        """`focus_xyxy` is where a locked target should be. `every_view` lifts the budget.

        `with_faint` is for a caller that tracks, and can tell which weak boxes to believe.
        """
        shot = Shot.of(image_bgr, metadata, camera)
        if every_view:
            return self.search(shot)
        planner, plan = self._plan(shot, hurried=not self.settings.frame_budget_px)
        window = None if focus_xyxy is None else planner.window(focus_xyxy)
        views = self._turns.take(plan, window)
        self.frames_per_sweep = self._turns.frames_per_sweep(plan)
        seen = self._look(views, plan, shot)
        found = self._decode(Proposals.joined(seen), shot, with_faint)
        sought = {normalise(target_label)} if target_label else set(self.labels)
        if plan.whole not in views and sought.isdisjoint(found.labels):
            # The window was put in the wrong place, or the target is hidden.
            views = [*views, plan.whole]
            seen += self._look([plan.whole], plan, shot)
            found = self._decode(Proposals.joined(seen), shot, with_faint)
        colours_bgr = mean_colours_bgr(image_bgr, found.boxes_xyxy)
        return replace(found, searched_xyxy=plan.searched_xyxy(views), colours_bgr=colours_bgr)

    def search(self, shot: Shot) -> Detections:
        """Visit every view that the plan has, as offline commands do."""
        return self._decode(self.propose(shot), shot)

    def propose(self, shot: Shot) -> Proposals:
        """The first half of `search`, for trying many ways to decode."""
        _, plan = self._plan(shot)
        return Proposals.joined(self._look(plan.views, plan, shot))

    def _decode(self, proposals: Proposals, shot: Shot, with_faint: bool = False) -> Detections:
        limit = self.settings.max_detections
        found = decode(proposals, self.matcher, shot.scale, limit, with_faint=with_faint)
        return replace(found, scene=self._scene)

    def _plan(self, shot: Shot, hurried: bool = False) -> tuple[Planner, Plan]:
        eye, last = self._eye, self._planner
        if not hurried and shot.in_colour:
            eye = replace(eye, max_zoom=eye.max_colour_zoom)
        if last is None or (last.frame_wh, last.eye) != (shot.frame_wh, eye):
            last = Planner(shot.frame_wh, self.model.input_shapes, eye)
        self._planner = last
        return self._planner, self._planner.plan(shot.likely_scale, *self.matcher.size_range_m)

    def _look(self, views: Sequence[View], plan: Plan, shot: Shot) -> list[Proposals]:
        """Step by step and not view by view, since each run of the engine empties the caches."""
        told = [
            (shot.metadata_at(view.zoom).encode(), view.scale_map(shot.scale)) for view in views
        ]
        regions = [
            self._run(view, inputs, plan, shot) for view, inputs in zip(views, told, strict=True)
        ]
        return [
            self._in_frame(view, *pair, shot) for view, pair in zip(views, regions, strict=True)
        ]

    def _run(
        self, view: View, told: tuple[Array, Array], plan: Plan, shot: Shot
    ) -> tuple[Array, Array]:
        """The boxes that may pass a threshold, and their scores."""
        with self.model.lock:
            view.draw(shot.image_bgr, self.model.input_buffer(view.shape))
            raw = self.model.run(view.shape, *told, self.matcher.columns.vectors)
        best = raw.scores.max(axis=1)
        if not math.isfinite(best.sum() + raw.boxes_xyxy.sum() + raw.scene.sum()):
            raise FloatingPointError(f"the {self.model.name} engine returned NaN or infinity")
        if view is plan.whole:
            self._scene = raw.scene
        likely = best >= self.matcher.floors.min()
        return raw.boxes_xyxy[likely], raw.scores[likely]

    def _in_frame(self, view: View, boxes_xyxy: Array, scores: Array, shot: Shot) -> Proposals:
        columns = self.matcher.columns
        boxes, kept, cut = view.trim(boxes_xyxy, shot.frame_wh, self._eye.overlap_px)
        boxes, scores = view.to_source(boxes[kept]), columns.levelled(scores[kept])
        scores = columns.with_colours_bound(scores, boxes, shot.image_bgr)
        return Proposals(boxes, scores, cut[kept])


def load_model_for(
    settings: PerceptionSettings, queries: QuerySet, may_build: bool = True
) -> Model:
    name = _model_name(settings, queries)
    return load_model(
        name,
        settings.backend,
        precision=settings.precision,
        may_build=may_build,
        threads=settings.threads,
    )


def _queries(settings: PerceptionSettings, prompts_before: list[str]) -> QuerySet:
    if not settings.queries_file:
        return parse_prompts(settings.prompts)
    if settings.prompts != prompts_before:
        raise InputError(
            f"prompts would be ignored, as queries_file is {settings.queries_file}; set only one"
        )
    return read_queries(Path(settings.queries_file).expanduser())


def _model_name(settings: PerceptionSettings, queries: QuerySet) -> str:
    if settings.model.lower() == "auto" and any(query.examples for query in queries.queries):
        return "open"
    return choose_model(settings.model, queries.phrases)
