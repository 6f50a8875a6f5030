"""The check for the `train` extra. It imports none of it."""

from importlib.util import find_spec

from rebut_schemas.errors import ResourceError


def require_train_extra() -> None:
    for package in ("torch", "safetensors", "tensorboard", "sacrebleu"):
        if find_spec(package) is None:
            raise ResourceError(
                f'the generators need {package}, of the `train` extra: pip install ".[train]"'
            )
