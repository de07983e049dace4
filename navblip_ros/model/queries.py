"""What to look for, from the `prompts` setting or a query file."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from navblip_ros.errors import InputError
from navblip_ros.files import read_yaml, replacing
from navblip_ros.model.phrases import normalise, refusal
from navblip_ros.schema import Schema, checked

FORMAT_VERSION = 1
MAX_PHRASES = 512


def _expressible(phrase: str) -> str:
    if reason := refusal(phrase):
        raise ValueError(reason)
    return normalise(phrase)


def _listed(value: Any) -> Any:
    if isinstance(value, list) and len(value) > MAX_PHRASES:
        raise ValueError(f"more than the limit of {MAX_PHRASES}")
    return () if value is None else [value] if isinstance(value, str) else value


Phrases = Annotated[
    tuple[Annotated[str, AfterValidator(_expressible)], ...], BeforeValidator(_listed)
]


def _lower_keys(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    lowered = {str(key).strip().lower(): value for key, value in values.items()}
    if len(lowered) < len(values):
        raise ValueError("a name stands twice")
    return lowered


class Query(Schema):
    label: Annotated[str, AfterValidator(normalise), Field(min_length=1)]
    phrases: Phrases = ()
    negatives: Phrases = ()
    examples: Annotated[tuple[Path, ...], BeforeValidator(_listed)] = ()
    threshold: float | None = Field(None, gt=0.0, le=1.0)
    top_k: int | None = Field(None, ge=1)
    size_m: float | None = Field(None, gt=0.0)

    @model_validator(mode="before")
    @classmethod
    def _label_is_the_default_phrase(cls, values: Any) -> Any:
        values = {"label": values} if isinstance(values, str) else _lower_keys(values)
        if isinstance(values, dict) and not (values.get("phrases") or values.get("examples")):
            return {**values, "phrases": values.get("label")}
        return values


class QuerySet(Schema):
    format_version: int = FORMAT_VERSION
    template: str = "a photo of a {}"
    negatives: Phrases = ()  # these absorb look-alikes for every query
    queries: Annotated[tuple[Query, ...], BeforeValidator(_listed)]

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, values: Any) -> Any:
        values = {"queries": values} if isinstance(values, list) else _lower_keys(values)
        version = values.get("format_version") if isinstance(values, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(f"format {version} is newer than this navblip reads; upgrade it")
        return values

    @field_validator("template")
    @classmethod
    def _has_a_slot(cls, template: str) -> str:
        if template.count("{}") != 1:
            raise ValueError("must hold {} once, where the phrase goes")
        return normalise(template)

    @model_validator(mode="after")
    def _consistent(self) -> "QuerySet":
        if not self.queries:
            raise ValueError("nothing to look for")
        examples = sum(len(query.examples) for query in self.queries)
        if len(self.phrases) + examples > MAX_PHRASES:
            raise ValueError(f"more than the limit of {MAX_PHRASES} phrases and examples")
        for query in self.queries:
            if self.labels.count(query.label) > 1:
                raise ValueError(f"the label '{query.label}' stands twice")
            if both := set(query.phrases) & {*query.negatives, *self.negatives}:
                raise ValueError(f"'{min(both)}' is both asked for and a negative")
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(query.label for query in self.queries)

    @property
    def phrases(self) -> list[str]:
        """Every phrase that the model must know, negatives included."""
        own = (phrase for query in self.queries for phrase in query.phrases + query.negatives)
        return list(dict.fromkeys([*own, *self.negatives]))


def parse_prompts(prompts: Sequence[str]) -> QuerySet:
    """Each is `phrase|phrase:name=value:...` with a query file's names, or `-phrase`."""
    entries = (" ".join(entry.split()) for prompt in prompts for entry in prompt.split(","))
    queries, negatives = [], []
    for entry in filter(None, entries):
        if entry.startswith("-"):
            negatives += entry[1:].split("|")
        elif (query := _parse_prompt(entry)) not in queries:
            queries.append(query)
        if len(queries) > MAX_PHRASES:
            raise InputError(f"prompts: more than the limit of {MAX_PHRASES}")
    return checked(QuerySet, {"queries": queries, "negatives": negatives}, "prompts")


def _parse_prompt(entry: str) -> Query:
    words, *options = re.split(r":\s*(?=\w+=)", entry)
    phrases = words.split("|")
    values: dict[str, Any] = {"label": phrases[0]}
    for name, _, value in (option.partition("=") for option in options):
        values[name.lower()] = value.split("|") if "|" in value else value
    if "examples" not in values:
        if reason := next(filter(None, map(refusal, phrases)), None):
            raise InputError(f"prompts: {reason}")
        values.setdefault("phrases", phrases)
    return checked(Query, values, f"prompt '{words}'")


def read_queries(path: Path) -> QuerySet:
    try:
        content = read_yaml(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    queries = checked(QuerySet, content or [], path)
    return _with_examples(queries, lambda name: path.parent / str(name).replace("\\", "/"))


def write_queries(path: Path, queries: QuerySet) -> None:
    content = _with_examples(queries, Path.resolve).model_dump(mode="json", exclude_defaults=True)
    text = yaml.safe_dump(
        {"format_version": FORMAT_VERSION, **content}, sort_keys=False, allow_unicode=True
    )
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _with_examples(queries: QuerySet, locate: Callable[[Path], Path]) -> QuerySet:
    moved = tuple(
        query.model_copy(update={"examples": tuple(map(locate, query.examples))})
        for query in queries.queries
    )
    return queries.model_copy(update={"queries": moved})
