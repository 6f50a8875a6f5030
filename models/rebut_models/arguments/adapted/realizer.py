"""Sampling a backbone's candidates for the next sentence. What it has read is computed once for them all."""

import copy
import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor

from rebut_models.pretrained.backbone import Backbone, Ids
from rebut_models.text.sentences import split_sentences

_TOP = 20
_TEMPERATURE = 0.7
_MOST_TOKENS = 34
_FEWEST_WORDS = 5
_REPEAT = 4  # the paper's ban, here in tokens
_COPY = 8  # tokens in a row from the statement
_SPACES = ("▁", "Ġ")  # as SentencePiece and byte-level tokenizers spell one
_NOT_PROSE = re.compile(r"[\n\t<>\[\]{}*#|_\\\"“”()\ufffd]|\.\.|http|www")


class Realizer(Backbone):
    """It writes with the adapters folded into the weights, which saves a CPU much of each step."""

    def fold(self) -> None:
        for layer in self.modules():
            if isinstance(layer, LoraLayer) and not layer.merged:
                layer.merge()

    def _unfold(self) -> None:
        for layer in self.modules():
            if isinstance(layer, LoraLayer) and layer.merged:
                layer.unmerge()

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._unfold()
        return super().train(mode)

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        self._unfold()
        return super().load_state_dict(state_dict)


@dataclass
class Draft:
    """A candidate sentence."""

    row: int
    before: Ids
    """The argument so far."""
    statement: Ids
    random: np.random.Generator
    start: Ids = ()
    """Tokens that it must begin with."""
    ids: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    text: str = ""
    ended: bool = False

    def allows(self, id_: int) -> bool:
        written = [*self.before, *self.ids, id_]
        return not (
            _has(written[:-1], written[-_REPEAT:], _REPEAT) or _has(self.statement, written[-_COPY:], _COPY)
        )


def _has(ids: Ids, run: Ids, size: int) -> bool:
    if len(run) < size or run[-1] not in ids:
        return False
    return any(ids[at : at + size] == run for at in range(len(ids) - size + 1))


class Context:
    """What the backbone has read of a batch of arguments, and its logits for the token after that."""

    def __init__(self, backbone: Backbone, prompts: Sequence[Ids]) -> None:
        self._backbone = backbone
        self._cache: Any = None
        # transformers renamed it within version 5.
        is_renamed = "cache" in inspect.signature(backbone.network.forward).parameters
        self._cache_name = "cache" if is_renamed else "past_key_values"
        self._prose: dict[int, bool] = {}
        self._source: tuple[Tensor, Tensor] | None = None
        self._real = torch.zeros(len(prompts), 0, dtype=torch.long, device=backbone.device)
        self._written: list[list[int]] = [[] for _ in prompts]
        if backbone.has_encoder:
            ids, real = self._padded(prompts)
            self._source = (backbone.network.get_encoder()(input_ids=ids, attention_mask=real)[0], real)
            prompts = [[backbone.network.config.decoder_start_token_id]] * len(prompts)
        self.read(prompts)

    def read(self, rows: Sequence[Ids]) -> None:
        self._written = [[*old, *new] for old, new in zip(self._written, rows, strict=True)]
        if self._source and len({*map(len, rows)}) > 1:
            # Such a decoder takes no positions, so padding between sentences would count as distance.
            self._cache, self._real, rows = None, self._real[:, :0], self._written
        ids, real = self._padded(rows)
        self._real = torch.cat([self._real, real], dim=1)
        if self._source:
            states, attended = self._source
            inputs = {"encoder_outputs": (states,), "attention_mask": attended}
            inputs |= {"decoder_input_ids": ids, "decoder_attention_mask": self._real}
        else:
            positions = (self._real.cumsum(dim=1) - 1).relu()[:, -ids.shape[1] :]
            inputs = {"input_ids": ids, "attention_mask": self._real, "position_ids": positions}
        last = {} if self._source else {"logits_to_keep": 1}
        output = self._backbone.network(**inputs, **last, **{self._cache_name: self._cache}, use_cache=True)
        self._cache, self.logits = output.past_key_values, output.logits[:, -1]

    def keep(self, rows: Sequence[int]) -> None:
        """Only these rows. One that is named twice is doubled."""
        if [*rows] != [*range(len(self._real))]:
            index = self._real.new_tensor(rows)
            self._cache.reorder_cache(index)
            self._real, self.logits = self._real[index], self.logits[index]
            self._written = [self._written[row] for row in rows]
            self._source = self._source and (self._source[0][index], self._source[1][index])

    def sample(self, drafts: Sequence[Draft]) -> None:
        """Write each draft to the end of its sentence. This context stays as it is."""
        branch = copy.copy(self)
        branch._cache = copy.deepcopy(self._cache)
        branch.keep([draft.row for draft in drafts])
        for _ in range(_MOST_TOKENS):
            scores = branch.logits.float().log_softmax(dim=1).cpu()
            going = [at for at, draft in enumerate(drafts) if self._extend(draft, scores[at])]
            if not going:
                break
            drafts = [drafts[at] for at in going]
            branch.keep(going)
            branch.read([draft.ids[-1:] for draft in drafts])

    def _extend(self, draft: Draft, scores: Tensor) -> bool:
        """Add a token. False once there is no more to add."""
        if len(draft.ids) < len(draft.start):
            id_ = draft.start[len(draft.ids)]
        else:
            likeliest = scores.topk(_TOP).indices.tolist()
            allowed = [id_ for id_ in likeliest if self._may_follow(draft, id_)]
            if not allowed:
                return False
            id_ = allowed[
                int(
                    (scores[allowed].numpy() / _TEMPERATURE + draft.random.gumbel(size=len(allowed))).argmax()
                )
            ]
        draft.ids.append(id_)
        draft.log_probability += float(scores[id_])
        draft.text = self._backbone.text(draft.ids)
        draft.ended = is_whole(draft.text)
        return not draft.ended

    def _may_follow(self, draft: Draft, id_: int) -> bool:
        """A ban on repeating falls only between words. Within one, it would have the word misspelt."""
        opens_a_word = self._backbone.tokenizer.convert_ids_to_tokens(id_).startswith(_SPACES)
        return self._is_prose(id_) and (not opens_a_word or draft.allows(id_))

    def _is_prose(self, id_: int) -> bool:
        if id_ not in self._prose:
            tokenizer = self._backbone.tokenizer
            self._prose[id_] = not (
                id_ in tokenizer.all_special_ids or _NOT_PROSE.search(tokenizer.decode([id_]))
            )
        return self._prose[id_]

    def _padded(self, rows: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """On the left, with the mask."""
        width = max(map(len, rows))
        ids = self._real.new_tensor([[-1] * (width - len(row)) + [*row] for row in rows])
        return ids.relu(), (ids >= 0).long()


def is_whole(text: str) -> bool:
    """Whether a sentence ends here. A point after a digit or a lone capital may have more to come."""
    if not text.endswith((".", "?", "!")) or len(text.split()) < _FEWEST_WORDS:
        return False
    return not re.search(r"(?:\b\d{1,2}|\b[A-Z])\.$", text) and split_sentences(f"{text} The")[-1] == "The"
