"""Sentence vectors from a BERT-style ONNX model, on one thread."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rebut_models.resources.hub import locate_model
from rebut_models.resources.record import LocalResource
from rebut_schemas.errors import ResourceError

# The quantised model is faster, but its results vary with the batch and the processor.
FILES = ("onnx/model.onnx", "tokenizer.json")
_TOKENS_PER_RUN = 1024
_CHARACTERS_PER_PIECE = 20  # generous: it only spares the tokenizer text that truncation would drop
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def locate_encoder(source: str) -> LocalResource:
    """The encoder's files, from a folder or a Hugging Face name."""
    return locate_model(source, FILES)


class SentenceEncoder:
    """Mean-pooled, unit-length vectors. A text's vector does not depend on the texts beside it."""

    def __init__(self, model: Path, tokenizer: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._tokenizer = _load_tokenizer(tokenizer)
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            self._inputs = [node.name for node in self._session.get_inputs()]
            self._marks: list[int] = self._tokenizer.encode("").ids
            self.size: int = self._run([self._marks]).shape[1]
        except Exception as error:  # neither library has a base class for its errors
            raise ResourceError(
                f"{model} and {tokenizer.name} are not an ONNX sentence encoder ({type(error).__name__})"
            ) from error

    def pieces(self, text: str, limit: int) -> list[int]:
        """The ids of the text's first `limit` word pieces."""
        text = _SURROGATE.sub(" ", text[: limit * _CHARACTERS_PER_PIECE])
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids[:limit]

    def encode(self, texts: Sequence[str], limit: int) -> NDArray[np.float64]:
        """Shape (texts, size), from the first `limit` word pieces of each text."""
        rows = [self._marks[:1] + self.pieces(text, limit) + self._marks[1:] for text in texts]
        # Texts of one length run together: padding would cost time and change the last bits.
        by_length: defaultdict[int, list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            by_length[len(row)].append(index)
        vectors = np.empty((len(texts), self.size))
        for length, indices in by_length.items():
            step = max(1, _TOKENS_PER_RUN // length)
            for start in range(0, len(indices), step):
                batch = indices[start : start + step]
                vectors[batch] = self._run([rows[index] for index in batch])
        return vectors

    def _run(self, rows: list[list[int]]) -> NDArray[np.float64]:
        ids = np.array(rows, dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        means: NDArray[np.float64] = states.mean(axis=1, dtype=np.float64)  # (rows, size)
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        return means


def _load_tokenizer(path: Path) -> Any:
    """Without the file's padding and truncation. tokenizers 1.0 changed how; transformers needs 0.x."""
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
