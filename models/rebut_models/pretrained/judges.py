"""Models that score text: whether one text follows from or contradicts another, and how fluent it is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from rebut_models.pretrained.loading import load
from rebut_models.pretrained.sources import name_of
from rebut_models.training.batching import sorted_batches
from rebut_models.training.devices import choose_device
from rebut_schemas.errors import ResourceError

CONTRADICTION, NEUTRAL, ENTAILMENT = range(3)
_LABELS = ("contradiction", "neutral", "entailment")
_BATCH = 16
_MOST_TOKENS = 256


class Inference:
    """A natural-language inference (NLI) model."""

    def __init__(self, pinned: str, device: str = "auto") -> None:
        network, self._tokenizer = load(
            pinned, "an NLI model", lambda _: transformers.AutoModelForSequenceClassification
        )
        self._network = network.to(choose_device(device))
        columns = {label.lower(): column for column, label in network.config.id2label.items()}
        if not columns.keys() >= {*_LABELS}:
            raise ResourceError(f"{name_of(pinned)} is no NLI model: its labels are {', '.join(columns)}")
        self._columns = [columns[label] for label in _LABELS]

    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> NDArray[np.float32]:
        """[pairs, 3]: the probabilities of CONTRADICTION, NEUTRAL and ENTAILMENT."""

        def judge(rows: list[int]) -> Tensor:
            sides = ([texts[row] for row in rows] for texts in (premises, hypotheses))
            batch = _encode(self._tokenizer, *sides).to(self._network.device)
            probabilities: Tensor = self._network(**batch).logits.softmax(dim=1)[:, self._columns]
            return probabilities

        lengths = [len(one) + len(other) for one, other in zip(premises, hypotheses, strict=True)]
        return _in_batches(judge, lengths, (3,))


class Fluency:
    """A causal language model, which reads a text with nothing before it."""

    def __init__(self, pinned: str, device: str = "auto") -> None:
        network, self._tokenizer = load(
            pinned, "a language model", lambda _: transformers.AutoModelForCausalLM
        )
        self._network = network.to(choose_device(device))
        self._tokenizer.pad_token, self._tokenizer.padding_side = self._tokenizer.eos_token, "right"

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts]: a token's mean log-probability. NaN for an empty text."""

        def judge(rows: list[int]) -> Tensor:
            batch = _encode(self._tokenizer, [texts[row] for row in rows], add_special_tokens=False)
            ids, real = (
                batch[name].long().to(self._network.device) for name in ("input_ids", "attention_mask")
            )
            start = ids.new_full((len(ids), 1), self._tokenizer.eos_token_id)
            logits = self._network(input_ids=torch.cat([start, ids], dim=1), use_cache=False).logits
            nll = cross_entropy(logits[:, :-1].flatten(0, 1), ids.flatten(), reduction="none").view_as(ids)
            means: Tensor = -(nll * real).sum(dim=1) / real.sum(dim=1)
            return means

        return _in_batches(judge, [*map(len, texts)], ())


def _encode(tokenizer: Any, *sides: list[str], **options: Any) -> Any:
    clean = ([text.encode(errors="replace").decode() for text in side] for side in sides)
    return tokenizer(
        *clean, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt", **options
    )


@torch.no_grad()
def _in_batches(
    judge: Callable[[list[int]], Tensor], lengths: list[int], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    scores = np.empty((len(lengths), *shape), np.float32)
    for rows in sorted_batches(np.array(lengths, np.int64), _BATCH):
        scores[rows] = judge(rows.tolist()).cpu().numpy()
    return scores
