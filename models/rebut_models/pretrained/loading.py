"""A pinned model and its tokenizer, from disk alone."""

from collections.abc import Callable
from typing import Any

import torch
import transformers

from rebut_models.pretrained.sources import folder_of, name_of
from rebut_schemas.errors import ResourceError


def load(pinned: str, role: str, choose: Callable[[Any], Any]) -> tuple[Any, Any]:
    """`choose` picks the Auto class for the model's configuration. `role` is for the error."""
    folder = folder_of(pinned)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        # Text that spells a special token stays text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True, **safely)
        network, loaded = choose(transformers.AutoConfig.from_pretrained(folder, **safely)).from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **safely
        )
    except Exception as error:  # transformers has no base class for its errors
        cause = " ".join(str(error).split())[:200]
        raise ResourceError(f"{name_of(pinned)} cannot serve as {role}: {cause}") from error
    if loaded["missing_keys"]:
        missing = min(loaded["missing_keys"])
        raise ResourceError(f"{name_of(pinned)} cannot serve as {role}: it has no weights for {missing}")
    return network.eval().requires_grad_(False), tokenizer
