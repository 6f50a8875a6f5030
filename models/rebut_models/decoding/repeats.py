"""A mask against saying the same thing twice."""

import torch
from torch import Tensor

from rebut_models.decoding.beam import Beams, Mask


def no_repeated_ngrams(n: int) -> Mask:
    """Bans each token that would complete a run of `n` tokens that its beam has written already."""

    def mask(beams: Beams, log_probabilities: Tensor) -> None:
        written = beams.tokens[:, 1:]
        if written.shape[1] >= n:
            ngrams = written.unfold(1, n, 1)
            same_start = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
            rows, places = same_start.nonzero(as_tuple=True)
            log_probabilities[rows, ngrams[rows, places, -1]] = -torch.inf

    return mask
