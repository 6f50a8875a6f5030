"""One writer at a time. Readers take no lock: nothing that they can reach ever changes."""

import logging
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import FORMAT_VERSION, StoreInfo
from rebut_schemas.store import Store, cause_of

log = logging.getLogger("rebut")

LEASE_SECONDS = 60.0
_DRAFT = re.compile(rf"{re.escape(layout.WORK)}/[0-9a-f]{{32}}")  # of the marker, if a first run was killed
_WAITING = "Another run is writing to %s; waiting for it."


def open_store(store: Store) -> StoreInfo:
    """Check that there is a store here, in a format that this version knows."""
    if not store.exists(layout.INFO):
        store.refuse_http("open")
        raise StoreError(f"{store.location} is not a store yet; `rebut build DUMP` makes one")
    info = store.read(layout.INFO, StoreInfo)
    if info.format_version > FORMAT_VERSION:
        raise StoreError(f"{store.location} has store format {info.format_version}; upgrade rebut to use it")
    return info


@contextmanager
def writing(store: Store, *, create: bool = False) -> Iterator[None]:
    """Hold the store, waiting for any other run, and clear what a killed run left half done."""
    store.refuse_http("write to")
    if not create:
        open_store(store)
    elif _holds_foreign_folders(store):
        raise StoreError(f"{store.location} is not a store, and has folders that one would overwrite")
    with _file_lock(store) if store.is_local else _lease(store):
        if not store.exists(layout.INFO):
            store.write(layout.INFO, StoreInfo())
        open_store(store)
        store.delete_folder(layout.WORK)
        try:
            yield
        finally:
            with suppress(StoreError):  # the next run clears it
                store.delete_folder(layout.WORK)


def _holds_foreign_folders(store: Store) -> bool:
    if store.exists(layout.INFO):
        return False
    taken = any(map(store.exists, {*layout.FOLDERS} - {layout.WORK, layout.LEASES}))
    taken = taken or not all(map(_DRAFT.fullmatch, store.files(layout.WORK)))
    # Again, because a run may be making the store right now. It writes its marker first.
    return taken and not store.exists(layout.INFO)


@contextmanager
def _file_lock(store: Store) -> Iterator[None]:
    """The kernel frees this lock however its holder ends."""
    lock = filelock.FileLock(Path(store.location, layout.LOCK))
    try:
        Path(store.location).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            log.info(_WAITING, store.location)
            lock.acquire()
    except OSError as error:
        cause = "it is a file" if Path(store.location).is_file() else cause_of(error)
        raise StoreError(f"cannot write to the store {store.location}: {cause}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(store: Store) -> Iterator[None]:
    """Write a claim, then list the claims: of two runs that both do so, at least one sees the other."""
    mine, holder = f"{layout.LEASES}/{uuid.uuid4().hex}", socket.gethostname().encode()
    announced = False
    while not _claim(store, mine, holder):
        if not announced:
            log.info(_WAITING, store.location)
            announced = True
        time.sleep(random.uniform(1, 3))
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(StoreError):  # several more tries come before it lapses
                store.write_bytes(mine, holder)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        with suppress(StoreError):  # it lapses by itself
            store.delete(mine)


def _claim(store: Store, mine: str, holder: bytes) -> bool:
    store.write_bytes(mine, holder)
    claims = store.files(layout.LEASES)
    now = claims.pop(mine).mtime  # the server's clock, so that ours need not agree with anyone's
    if any((now - claim.mtime).total_seconds() <= LEASE_SECONDS for claim in claims.values()):
        store.delete(mine)
        return False
    for lapsed in claims:
        store.delete(lapsed)
    return True
