"""Authors are kept only as a keyed hash. The key stays outside the store."""

import hmac
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rebut_schemas.errors import SettingsError

log = logging.getLogger("rebut")


def key_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "rebut", "author.key")


@dataclass(frozen=True)
class AuthorKey:
    secret: str = field(repr=False)

    @classmethod
    def find(cls, *, create: bool = True) -> Self:
        """From REBUT_AUTHOR_KEY, or else the user's key file, which is made on first use."""
        if secret := os.environ.get("REBUT_AUTHOR_KEY", "").strip():
            return cls(secret)
        path = key_file()
        try:
            if not path.exists():
                if not create:
                    raise SettingsError(
                        "finding an author takes the key that the store was built with; "
                        f"put it in REBUT_AUTHOR_KEY or {path}"
                    )
                _create(path)
            secret = path.read_text("utf-8-sig").strip()
        except OSError as error:
            raise SettingsError(
                f"cannot use the author key {path}: {error.strerror}; set REBUT_AUTHOR_KEY instead"
            ) from None
        except UnicodeDecodeError:
            raise SettingsError(f"the author key {path} is not text in UTF-8; restore it") from None
        if not secret:
            raise SettingsError(f"the author key {path} is empty; restore it, or set REBUT_AUTHOR_KEY")
        return cls(secret)

    def hash(self, name: str) -> str:
        return hmac.digest(self.secret.encode(), name.lower().encode(), "sha256")[:12].hex()

    @property
    def fingerprint(self) -> str:
        return self.hash("no user has this name")

    def check(self, fingerprint: str | None, store: str) -> None:
        """Against a store's fingerprint: under another key, its authors would match no name."""
        if fingerprint not in (None, self.fingerprint):
            raise SettingsError(
                f"the authors in {store} were hashed with another key; "
                f"put that one in REBUT_AUTHOR_KEY or {key_file()}"
            )


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # readable by its owner alone
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        with suppress(FileExistsError):  # another run was first
            os.link(draft.name, path)
            log.info("Made the key that hashes authors' names, %s. Back it up apart from the store.", path)
