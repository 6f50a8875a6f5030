"""CANDELA and its comparisons (6.3) as one network, with the training objective (5.4)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from rebut_models.arguments.examples import CONTENT
from rebut_models.arguments.layers import LAYERS, Encoder, Memory, WordDecoder, last_of
from rebut_models.arguments.planner import Phrases, Planned, Planner, chosen_by
from rebut_models.arguments.words import SENTENCE
from rebut_models.training.generator import Losses
from rebut_models.training.vocabulary import PAD, START
from rebut_schemas.arguments import ArgumentsSettings

Batch = Mapping[str, Tensor]

_EMBEDDING_SPREAD = 0.4  # near GloVe's, so that words with and without a vector start alike


class ArgumentModel(nn.Module):
    """A part that the chosen model lacks has no weights."""

    def __init__(self, settings: ArgumentsSettings, ids: int) -> None:
        super().__init__()
        self.settings = settings
        sizes = (settings.embedding_size, settings.hidden_size, settings.dropout)
        planned, two_decoders = settings.model == "candela", settings.model == "hua_wang"
        self.words = nn.Embedding(ids, settings.embedding_size, padding_idx=PAD)
        self.words.weight.data *= _EMBEDDING_SPREAD
        self.encoder = Encoder(*sizes)
        self.planner = Planner(*sizes) if planned else None
        self.phrase_decoder = WordDecoder(ids, *sizes) if two_decoders else None
        self.realizer = WordDecoder(ids, *sizes, planned=planned, memories=1 + two_decoders)

    def encode(self, source: Tensor) -> tuple[Memory, Tensor]:
        encoded: tuple[Memory, Tensor] = self.encoder(self.words(source), source != PAD)
        return encoded

    def phrases(self, batch: Batch) -> Phrases:
        numbers = batch["phrase_numbers"]
        belongs = chosen_by(numbers, batch["turns"].shape[1])
        words = self.words(batch["phrase_words"])
        return Phrases(belongs.to(words.dtype) @ words, belongs.any(dim=2))

    def follow_plan(self, batch: Batch, summary: Tensor) -> Planned:
        """The planner, fed the batch's true keyphrases."""
        assert self.planner is not None
        planned: Planned = self.planner(
            summary, self.phrases(batch), batch["turns"], batch["functions"].shape[1]
        )
        return planned

    def read_phrases(self, written: Tensor, summary: Tensor) -> tuple[Memory, Tensor]:
        """H&W: the keyphrase decoder's states over what it wrote, and the argument decoder's first state."""
        assert self.phrase_decoder is not None
        memory = Memory(self._states(self.phrase_decoder, written, summary), written != PAD)
        return memory, last_of(*memory)[:, None].expand(-1, LAYERS, -1)

    def forward(self, batch: Batch) -> Losses:
        """Each part is summed over an argument, as in 5.4. The whole is divided by the batch's words."""
        target = batch["target"]
        source, summary = self.encode(batch["source"])
        memories, sentences, parts = [source], None, {}
        if self.planner is not None:
            planned = self.follow_plan(batch, summary)
            parts = _planning_losses(planned, batch)
            ends = target == SENTENCE
            number = (ends.cumsum(dim=1) - ends.long()).minimum((ends.sum(dim=1, keepdim=True) - 1).relu())
            sentences = planned.states.take_along_dim(number[..., None], dim=1)
        if self.phrase_decoder is not None:
            written, summary = self.read_phrases(batch["phrase_target"], summary)
            parts["keyphrases"] = _nll(self.phrase_decoder, written.states, [source], batch["phrase_target"])
            memories.append(written)
        nll = _nll(self.realizer, self._states(self.realizer, target, summary, sentences), memories, target)
        weights = {"function": self.settings.function_weight, "selection": self.settings.selection_weight}
        tokens = (target != PAD).sum()
        total = (nll + sum(weights.get(name, 1.0) * part for name, part in parts.items())) / tokens
        return Losses(total, nll.detach(), tokens, {name: p.detach() / tokens for name, p in parts.items()})

    def _states(
        self, decoder: WordDecoder, target: Tensor, summary: Tensor, sentences: Tensor | None = None
    ) -> Tensor:
        previous = torch.cat([torch.full_like(target[:, :1], START), target[:, :-1]], dim=1)
        inputs = decoder.inputs(self.words(previous), sentences)
        states: Tensor = decoder.lstm(inputs, summary, torch.zeros_like(summary))[0]
        return states


def last_sentences(functions: Tensor) -> Tensor:
    """[batch, sentences], true for each argument's last."""
    real = functions != PAD
    return real & (real.cumsum(dim=1) == real.sum(dim=1, keepdim=True))


def _nll(decoder: WordDecoder, states: Tensor, memories: Sequence[Memory], target: Tensor) -> Tensor:
    real = target != PAD  # the output layer is most of the cost, so padding never reaches it
    logits = decoder.predict(decoder.attend(states, memories)[real])
    return cross_entropy(logits.float(), target[real], reduction="sum")


def _planning_losses(planned: Planned, batch: Batch) -> dict[str, Tensor]:
    def loss(logits: Tensor, truth: Tensor, counted: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(
            logits[counted].float(), truth[counted].float(), reduction="sum"
        )

    functions = batch["functions"]
    real, chosen = functions != PAD, chosen_by(batch["turns"], functions.shape[1])
    return {
        "function": loss(planned.content, functions == CONTENT, real),
        "selection": loss(planned.selection, chosen, planned.available & real[..., None])
        + loss(planned.last, last_sentences(functions), real),
    }
