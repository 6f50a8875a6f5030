"""One writer at a time. Readers take no lock: nothing that they can reach ever changes."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import filelock

from rebut_pipelines.leasing import leased
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import FORMAT_VERSION, StoreInfo
from rebut_schemas.store import Store, cause_of

log = logging.getLogger("rebut")

_DRAFT = re.compile(rf"{re.escape(layout.WORK)}/[0-9a-f]{{32}}")  # of the marker, if a first run was killed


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
    on_waiting = partial(log.info, "Another run is writing to %s; waiting for it.", store.location)
    with (_file_lock if store.is_local else leased)(store, on_waiting):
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
def _file_lock(store: Store, on_waiting: Callable[[], None]) -> Iterator[None]:
    """The kernel frees this lock however its holder ends."""
    lock = filelock.FileLock(Path(store.location, layout.LOCK))
    try:
        Path(store.location).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            on_waiting()
            lock.acquire()
    except OSError as error:
        cause = "it is a file" if Path(store.location).is_file() else cause_of(error)
        raise StoreError(f"cannot write to the store {store.location}: {cause}") from None
    try:
        yield
    finally:
        lock.release()
