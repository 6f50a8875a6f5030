"""The topic signatures' backgrounds as they are stored: beside the annotated rows, and with each release."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import lru_cache

from rebut_models.cmv.signatures import Background
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Release
from rebut_schemas.store import Store


@dataclass(frozen=True)
class Backgrounds:
    statements: Background
    """Fitted on training posts."""
    arguments: Background
    """Fitted on their root replies."""


def read_backgrounds(store: Store, release: Release) -> Backgrounds:
    """Those that the release's signatures were made with. It needs only the folder of releases."""
    if "background" not in release.resources:
        raise StoreError(f"release {release.version} has no ChangeMyView pairs; `rebut build` makes them")
    threshold = release.settings["cmv"]["signature_threshold"]
    return load_backgrounds(store, layout.BACKGROUNDS, release.resources["background"], threshold)


@lru_cache(maxsize=1)  # a worker needs them for every slice
def load_backgrounds(store: Store, folder: str, version: str, threshold: float) -> Backgrounds:
    path = background_path(folder, version)
    data = store.read_bytes(path)
    if _version_of(data) != version:
        raise StoreError(f"{store.location}/{path} is damaged: its hash is not its name")
    fitted = {
        name: Background.from_bytes(json.dumps(part).encode()) for name, part in json.loads(data).items()
    }
    return Backgrounds(**{name: replace(part, threshold=threshold) for name, part in fitted.items()})


def save_backgrounds(store: Store, folder: str, backgrounds: Backgrounds) -> str:
    """Gives their version."""
    parts = (backgrounds.statements.to_bytes(), backgrounds.arguments.to_bytes())
    data = b'{"statements": %b, "arguments": %b}\n' % parts
    store.write_bytes(background_path(folder, _version_of(data)), data)
    return _version_of(data)


def background_path(folder: str, version: str) -> str:
    return f"{folder}/{version}.json"


def _version_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
