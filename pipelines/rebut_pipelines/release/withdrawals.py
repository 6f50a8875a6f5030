"""Versions that held forgotten text. Each leaves a note at a known path, so a reader need list nothing."""

from datetime import UTC, datetime

from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.forgetting import Withdrawal
from rebut_schemas.keys import is_version
from rebut_schemas.store import Store


def all_withdrawals(store: Store, folder: str = layout.RELEASES) -> list[Withdrawal]:
    """Oldest first. `folder` is that of releases or of retrievals."""
    paths = store.files(f"{folder}/{layout.WITHDRAWN}")
    names = (path.rpartition("/")[2].removesuffix(".json") for path in paths)
    found = (read_withdrawal(store, name, folder) for name in names)
    return sorted(filter(None, found), key=lambda withdrawal: withdrawal.withdrawn)


def read_withdrawal(store: Store, version: str, folder: str = layout.RELEASES) -> Withdrawal | None:
    path = _path(folder, version)
    return store.read(path, Withdrawal) if is_version(version) and store.exists(path) else None


def standing_version(store: Store, version: str, folder: str = layout.RELEASES) -> str:
    """The version itself, or the last of its successors."""
    passed = {version}
    while withdrawal := read_withdrawal(store, version, folder):
        version = withdrawal.successor
        if version in passed:
            raise StoreError(f"{store.location}/{_path(folder, version)} is damaged: it succeeds itself")
        passed.add(version)
    return version


def refuse_withdrawn(store: Store, version: str, folder: str, noun: str) -> None:
    if (successor := standing_version(store, version, folder)) != version:
        pruned = "" if store.exists(f"{folder}/{successor}.json") else ", which has since been pruned"
        raise StoreError(
            f"{noun} {version} was withdrawn, because it held text that has been forgotten; "
            f"its successor, with the same splits less those rows, is {successor}{pruned}"
        )


def withdraw(store: Store, version: str, successor: str, folder: str) -> None:
    """The caller holds the lock, and has published the successor. `latest` never names a withdrawn one."""
    latest = f"{folder}/latest"
    if store.exists(latest) and store.read_bytes(latest).strip() == version.encode():
        store.write_bytes(latest, f"{successor}\n".encode())
    withdrawal = Withdrawal(version=version, successor=successor, withdrawn=datetime.now(UTC))
    store.write(_path(folder, version), withdrawal)


def delete_withdrawn(store: Store, folder: str) -> None:
    """Their manifests, which no reader is given any more."""
    for withdrawal in all_withdrawals(store, folder):
        if store.exists(path := f"{folder}/{withdrawal.version}.json"):
            store.delete(path)


def _path(folder: str, version: str) -> str:
    return f"{folder}/{layout.WITHDRAWN}/{version}.json"
