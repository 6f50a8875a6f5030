"""The generator on a backbone, as the trainer and its users see it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Self

import pyarrow as pa
import torch
from torch import Tensor

from rebut_models.arguments.adapted.composing import Composer
from rebut_models.arguments.adapted.planner import Planner
from rebut_models.arguments.adapted.prompts import example_of, most_direct
from rebut_models.arguments.adapted.realizer import Realizer
from rebut_models.arguments.examples import Prompt
from rebut_models.arguments.writing import Argument
from rebut_models.pretrained import backbone
from rebut_models.pretrained.judges import Inference
from rebut_schemas.arguments import ArgumentsSettings
from rebut_schemas.errors import InputError

_PINS, _PLANNER = "pretrained.json", "planner.json"
_PLANNED_ROWS = 20_000  # ample for a dozen weights
_VALIDATED = 0.1  # of `max_examples`
_MOST_DRAFTS = 64  # at once: each holds its own copy of the attention cache


class AdaptedGenerator:
    def __init__(self, settings: ArgumentsSettings, pins: Mapping[str, str], planner: Planner) -> None:
        self.settings, self.pins, self.planner = settings, dict(pins), planner
        self.model = Realizer(pins["backbone"], settings.adapter_rank)

    @classmethod
    def create(
        cls, settings: ArgumentsSettings, pins: Mapping[str, str], train: Iterable[pa.RecordBatch]
    ) -> Self:
        """With its planner fitted, and its adapters still to be trained."""
        rows = (row for batch in train for row in batch.to_pylist())
        return cls(settings, pins, Planner.fit(islice(rows, _PLANNED_ROWS)))

    @classmethod
    def restore(cls, settings: ArgumentsSettings, files: Mapping[str, bytes]) -> Self:
        return cls(settings, json.loads(files[_PINS]), Planner.model_validate_json(files[_PLANNER]))

    @cached_property
    def ranker(self) -> Inference:
        return Inference(self.pins["ranker"], self.model.device.type)

    def files(self) -> dict[str, bytes]:
        return {_PINS: json.dumps(self.pins).encode(), _PLANNER: self.planner.model_dump_json().encode()}

    def examples(self, batches: Iterable[pa.RecordBatch]) -> pa.Table:
        """Of one split: its most direct arguments, up to the limit."""
        rows = (row for batch in batches for row in batch.to_pylist())
        first, most = next(rows), self.settings.max_examples
        most = most if first["split"] == "train" else max(round(_VALIDATED * most), 1)
        kept = most_direct(self.ranker, chain([first], rows), most)
        return pa.Table.from_pylist(
            [example_of(self.model, self.settings, row) for row in kept], backbone.EXAMPLES
        )

    def collate(self, rows: pa.Table) -> dict[str, Tensor]:
        return backbone.collate(rows)

    def generate(self, prompts: Sequence[Prompt], *, best: int = 1) -> list[list[Argument]]:
        """Up to `best` arguments for each prompt, and at most `beam_size`. Each costs the same."""
        if not all(prompt.statement.strip() for prompt in prompts):
            raise InputError("the statement is empty")
        self.model.fold()
        composer = Composer(self.settings, self.model, self.planner, self.ranker)
        size = max(_MOST_DRAFTS // self.settings.beam_size, 1)
        found: list[dict[str, Argument]] = [{} for _ in prompts]
        with torch.no_grad():
            for attempt in range(min(best, self.settings.beam_size)):
                for start in range(0, len(prompts), size):
                    for at, argument in enumerate(
                        composer.write(prompts[start : start + size], attempt), start
                    ):
                        found[at].setdefault(argument.text, argument)
        return [
            sorted(own.values(), key=lambda argument: (argument.covered, argument.score), reverse=True)
            for own in found
        ]
