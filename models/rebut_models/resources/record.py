"""What a classifier remembers of its resource, so that no other can stand in for it unnoticed."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from rebut_schemas.errors import ResourceError


class Resource(BaseModel):
    """A resource's name, its hub revision if it has one, and the hash of its files."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    revision: str | None = None
    sha256: str

    @property
    def source(self) -> str:
        """What to ask for to get these very files again."""
        return f"{self.name}@{self.revision}" if self.revision else self.name


@dataclass(frozen=True)
class LocalResource:
    """A resource whose files are on this machine."""

    record: Resource
    files: tuple[Path, ...]


def describe(name: str, files: Iterable[Path], revision: str | None = None) -> LocalResource:
    """Hash the files' bytes, one file after the other."""
    paths, digest = tuple(files), hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as stream:
                while block := stream.read(1 << 20):
                    digest.update(block)
        except OSError as error:
            raise ResourceError(f"{path} cannot be read: {error.strerror}") from error
    return LocalResource(Resource(name=name, revision=revision, sha256=digest.hexdigest()), paths)
