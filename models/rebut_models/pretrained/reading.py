"""Feeding a backbone token by token, on its attention cache, so that nothing is computed twice."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any, Literal, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rebut_models.pretrained.backbone import Backbone, Ids


class Reading:
    """What a backbone has read of a batch of closed prompts, and of the text written after each."""

    scores: Tensor
    """[rows, vocabulary]: the next token's log-probabilities."""

    def __init__(self, backbone: Backbone, prompts: Sequence[Ids]) -> None:
        network = self._network = backbone.network
        self._cache: Any = None
        # transformers is renaming it, one model at a time.
        is_renamed = "cache" in inspect.signature(network.forward).parameters
        self._cache_name = "cache" if is_renamed else "past_key_values"
        self._source: tuple[Tensor, Tensor] | None = None
        self._real = torch.zeros(len(prompts), 0, dtype=torch.long, device=backbone.device)
        self._written: list[list[int]] = [[] for _ in prompts]
        if backbone.has_encoder:
            ids, real = self._padded(prompts, "right")
            self._source = (network.get_encoder()(input_ids=ids, attention_mask=real)[0], real)
            prompts = network.prepare_decoder_input_ids_from_labels(labels=ids[:, :1]).tolist()
        self.read(prompts)

    def read(self, rows: Sequence[Ids]) -> None:
        self._written = [[*old, *new] for old, new in zip(self._written, rows, strict=True)]
        if self._source and len({*map(len, rows)}) > 1:
            # Such a decoder takes no positions, so padding between sentences would count as distance.
            self._cache, self._real, rows = None, self._real[:, :0], self._written
        ids, real = self._padded(rows, "left")
        self._real = torch.cat([self._real, real], dim=1)
        inputs: dict[str, Any] = {self._cache_name: self._cache, "use_cache": True}
        if self._source:
            inputs |= {"encoder_outputs": self._source[:1], "attention_mask": self._source[1]}
            inputs |= {"decoder_input_ids": ids, "decoder_attention_mask": self._real}
        else:
            inputs |= {"input_ids": ids, "attention_mask": self._real, "logits_to_keep": 1}
            inputs["position_ids"] = (self._real.cumsum(dim=1) - 1).relu()[:, -ids.shape[1] :]
        output = self._network(**inputs)
        self._cache = output[self._cache_name]
        self.scores = output.logits[:, -1].float().log_softmax(dim=1)

    def keep(self, rows: Sequence[int]) -> None:
        """Only these rows. One that is named twice is doubled."""
        if [*rows] != [*range(len(self._real))]:
            index = self._real.new_tensor(rows)
            self._cache.reorder_cache(index)
            self._real, self.scores = self._real[index], self.scores[index]
            self._written = [self._written[row] for row in rows]
            self._source = self._source and (self._source[0][index], self._source[1][index])

    def branch(self, rows: Sequence[int]) -> Self:
        """These rows, to read on in while this stays as it is."""
        branch = copy.copy(self)
        branch._cache = copy.deepcopy(self._cache)
        branch.keep(rows)
        return branch

    def _padded(self, rows: Sequence[Ids], side: Literal["left", "right"]) -> tuple[Tensor, Tensor]:
        """With the mask."""
        ids = pad_sequence([*map(self._real.new_tensor, rows)], True, -1, side)
        return ids.relu(), (ids >= 0).long()
