"""Decoding (4.4): a beam search for each source and each count, with the counter's constraints."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rebut_models.claims.lexicon import Lexicon
from rebut_models.claims.model import ClaimModel
from rebut_models.decoding.beam import Beams, Hypothesis, Mask, State, beam_search
from rebut_models.training.vocabulary import END, PAD, START, UNK


def length_limit(source: Sequence[str]) -> int:
    """Room for the whole source, a replacement as long, and a short addition."""
    return 2 * len(source) + 10


class ClaimSearch:
    """One batch of sources, encoded once. Search number `s * len(counts) + c` is source s with count c."""

    @torch.no_grad()
    def __init__(
        self,
        model: ClaimModel,
        lexicon: Lexicon,
        sources: Sequence[Sequence[str]],
        categories: Sequence[Sequence[int]],
        counts: Sequence[int],
    ) -> None:
        device = model.output.weight.device
        ids = [torch.tensor(lexicon.ids(source, source)) for source in sources]
        padded = pad_sequence(ids, batch_first=True, padding_value=PAD).to(device)
        self._model, self._tries = model, len(counts)
        self._encoded = model.encode(padded, torch.tensor(categories, device=device))
        self._counts = torch.tensor(counts, device=device).repeat(len(sources))
        self._limits = torch.tensor([*map(length_limit, sources)], device=device)
        self._new = lexicon.content.to(device).repeat(len(sources), 1).scatter_(1, padded, False)
        self._unknown = torch.tensor([len(lexicon.unknown_words(s)) for s in sources], device=device)
        self._stand_ins, self._deletes = _span(lexicon.stand_ins), _span(lexicon.deletes)
        self._numbers = torch.arange(1, len(lexicon.stand_ins) + 1, device=device)

    def run(self, beam_size: int, *, constrained: bool) -> list[list[Hypothesis]]:
        """Each source's hypotheses, count after count."""
        zeros = torch.zeros_like(self._counts)
        hidden = self._encoded.summary.repeat_interleave(self._tries, dim=0)
        masks: list[Mask] = [self._ban_malformed, self._filter] if constrained else [self._ban_malformed]
        found = beam_search(
            self._step,
            {"hidden": hidden, "count": self._counts, "standing": zeros, "deletable": zeros},
            self._limits.repeat_interleave(self._tries),
            beam_size=beam_size,
            start=START,
            end=END,
            masks=masks,
        )
        return [
            [hypothesis for search in found[first : first + self._tries] for hypothesis in search]
            for first in range(0, len(found), self._tries)
        ]

    def _step(self, beams: Beams) -> tuple[Tensor, State]:
        source, word, state = beams.search // self._tries, beams.tokens[:, -1], beams.state
        new = self._new[source, word]
        count = (state["count"] - new.long()).clamp(min=0)
        deletes = (word >= self._deletes.start) & (word < self._deletes.stop)
        grown = torch.where(deletes, self._deletes.start - word - 1, (word != START).long())
        states = self._model.decode(word[:, None], count[:, None], state["hidden"])
        attended = self._model.attend(states, self._encoded.states[source], self._encoded.real[source])
        return self._model.predict(attended[:, 0]).log_softmax(dim=1), {
            "hidden": states[:, 0],
            "count": count,
            "standing": state["standing"] + grown,
            "deletable": (state["deletable"] + grown) * ~(new | deletes),
        }

    def _ban_malformed(self, beams: Beams, scores: Tensor) -> None:
        """Tokens that stand for no word, an empty claim, and a DELETE-N that undoes the model's own edits."""
        scores[:, [PAD, UNK, START]] = -torch.inf
        unknown = self._unknown[beams.search // self._tries, None]
        scores[:, self._stand_ins].masked_fill_(self._numbers > unknown, -torch.inf)
        if self._model.settings.edits:
            scores[:, self._deletes].masked_fill_(
                self._numbers > beams.state["deletable"][:, None], -torch.inf
            )
        scores[:, END].masked_fill_(beams.state["standing"] == 0, -torch.inf)

    def _filter(self, beams: Beams, scores: Tensor) -> None:
        """No end while the counter is positive, and no new content word once it is zero."""
        spent = beams.state["count"] == 0
        scores[:, END].masked_fill_(~spent, -torch.inf)
        source = beams.search // self._tries
        scores.masked_fill_(self._new[source] & spent[:, None], -torch.inf)
        # A beam could put its new words off until the length limit, so the last steps are kept for them.
        due = (beams.tokens.shape[1] + beams.state["count"] > self._limits[source]).nonzero()[:, 0]
        new = self._new[source[due]]
        scores[due] = scores[due].masked_fill(~new & new.any(dim=1, keepdim=True), -torch.inf)


def _span(ids: Sequence[int]) -> slice:
    return slice(ids[0], ids[-1] + 1) if ids else slice(0, 0)
