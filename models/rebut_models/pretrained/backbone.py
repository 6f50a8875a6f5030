"""A frozen language model with low-rank adapters, which learns to write a target for a prompt.

An encoder-decoder and a decoder alone look the same from outside.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import peft
import pyarrow as pa
import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from rebut_models.pretrained.loading import load
from rebut_models.pretrained.sources import name_of
from rebut_models.training.batching import pad
from rebut_models.training.generator import Losses
from rebut_schemas.errors import ResourceError

Ids = Sequence[int]

EXAMPLES = pa.schema({"prompt": pa.list_(pa.int32()), "target": pa.list_(pa.int32()), "length": pa.int32()})
_MARK = "<the user's text>"
_NONE = -100  # padding, since any id may be a word


def collate(rows: pa.Table) -> dict[str, Tensor]:
    return {name: pad(rows[name], _NONE)[0] for name in ("prompt", "target")}


def _generating(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if not any(name.endswith(("CausalLM", "LMHeadModel")) for name in config.architectures or ()):
        raise ValueError("it writes no text")
    return transformers.AutoModelForCausalLM


class Backbone(nn.Module):
    """Its state is the adapters alone, so checkpoints and versions take megabytes."""

    def __init__(self, pinned: str, rank: int) -> None:
        super().__init__()
        self.network, self.tokenizer = load(pinned, "a backbone", _generating)
        self.has_encoder: bool = self.network.config.is_encoder_decoder
        self.end: int = self.tokenizer.eos_token_id
        if self.end is None:
            raise ResourceError(f"{name_of(pinned)} cannot serve as a backbone: it has no end token")
        self._special = {*self.tokenizer.all_special_ids} - ({self.tokenizer.unk_token_id} - {self.end})
        transposed = any(isinstance(part, transformers.Conv1D) for part in self.network.modules())
        adapters = peft.LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed
        )
        peft.inject_adapter_in_model(adapters, self.network)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def train(self, mode: bool = True) -> Self:
        """Its own dropout stays off: it costs a CPU much, and few weights learn."""
        self.training = mode
        return self

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        return {name: weights.detach() for name, weights in self.named_parameters() if weights.requires_grad}

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        if state_dict.keys() != self.state_dict().keys():
            raise RuntimeError("these are the adapters of another model")
        return super().load_state_dict(state_dict, strict=False)

    def ids(self, text: str) -> list[int]:
        """With no special token, whatever the text spells."""
        encoded = self.tokenizer(text.encode(errors="replace").decode(), add_special_tokens=False)
        return [id_ for id_ in encoded["input_ids"] if id_ not in self._special]

    def text(self, ids: Ids) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True)).strip()

    def prompt(self, ids: Ids) -> list[int]:
        """Closed as the model expects."""
        return [*ids, self.end] if self.has_encoder else [*ids, *self.ids("\n")]

    def request(self, ids: Ids) -> list[int]:
        """Closed as a user's turn for a model that was tuned to chat, and as a prompt for any other."""
        if self.has_encoder or not self.tokenizer.chat_template:
            return self.prompt(ids)
        before, after = self._turn
        return [*before, *ids, *after]

    @cached_property
    def _turn(self) -> list[list[int]]:
        """The template's ids on each side of a user's text, which never passes through the template."""
        chat = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": _MARK}], tokenize=False, add_generation_prompt=True
        )
        return [
            self.tokenizer(side, add_special_tokens=False, split_special_tokens=False)["input_ids"]
            for side in chat.partition(_MARK)[::2]
        ]

    def example(self, prompt: Ids, target: Ids) -> dict[str, Any]:
        """A row of EXAMPLES, from a closed prompt. The target gets its end."""
        return {"prompt": prompt, "target": [*target, self.end], "length": len(prompt) + len(target)}

    def forward(self, batch: Mapping[str, Tensor]) -> Losses:
        target = batch["target"]
        nll, tokens = self._nll(batch["prompt"], target).sum(), (target != _NONE).sum()
        return Losses(nll / tokens, nll.detach(), tokens)

    @torch.no_grad()
    def log_probabilities(self, prompts: Sequence[Ids], targets: Sequence[Ids]) -> Tensor:
        """[rows]: of each target's ids after its prompt, summed."""
        return -self._nll(self._padded(prompts), self._padded(targets)).sum(dim=1)

    def _padded(self, rows: Sequence[Ids]) -> Tensor:
        return pad(pa.array(rows, pa.list_(pa.int32())), _NONE)[0].to(self.device)

    def _nll(self, prompt: Tensor, target: Tensor) -> Tensor:
        """[rows, target length], with 0 for padding."""
        if self.has_encoder:
            logits = self.network(
                input_ids=prompt.relu(),
                attention_mask=(prompt != _NONE).long(),
                decoder_input_ids=self.network.prepare_decoder_input_ids_from_labels(labels=target),
                use_cache=False,
            ).logits
        else:
            read = torch.cat([_padding_first(prompt), target[:, :-1]], dim=1)
            real = (read != _NONE).long()
            logits = self.network(
                input_ids=read.relu(),
                attention_mask=real,
                position_ids=(real.cumsum(dim=1) - 1).relu(),
                logits_to_keep=target.shape[1],
                use_cache=False,
            ).logits
        nll = cross_entropy(
            logits.float().flatten(0, 1), target.flatten(), ignore_index=_NONE, reduction="none"
        )
        return nll.view_as(target)


def _padding_first(rows: Tensor) -> Tensor:
    return rows.gather(1, (rows != _NONE).argsort(dim=1, stable=True))
