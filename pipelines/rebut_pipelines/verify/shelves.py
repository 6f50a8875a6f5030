"""What releases and retrievals have in common: `latest`, withdrawals, and a manifest named by its version."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from rebut_pipelines.release.shelf import versions_in
from rebut_pipelines.release.withdrawals import standing_version
from rebut_pipelines.verify.findings import RESTORE, Findings
from rebut_schemas import layout
from rebut_schemas.manifests import Release
from rebut_schemas.retrieval import Retrieval
from rebut_schemas.store import Store

M = TypeVar("M", Release, Retrieval)

FORGOTTEN, FINISH = "text that was to be forgotten", "Run the same `rebut forget` again, which finishes it."


@dataclass
class Published(Generic[M]):
    found: Findings
    folder: str
    noun: str
    read: Callable[[Store, str], M]
    mend: str
    """For a manifest."""
    withdrawn: list[str] = field(default_factory=list)
    successors: dict[str, str] = field(default_factory=dict)

    def path(self, version: str) -> str:
        return f"{self.folder}/{version}.json"

    def versions(self) -> list[str]:
        """All that stand, of a store that can be listed. Withdrawn ones are followed to their successors."""
        store, notes = self.found.store, f"{self.folder}/{layout.WITHDRAWN}"
        listed, self.withdrawn = versions_in(store, self.folder), versions_in(store, notes)
        for version in self.withdrawn:
            follow = partial(standing_version, store, version, self.folder)
            affects = f"readers who ask for {self.noun} {version}"
            if last := self.found.attempt(f"{notes}/{version}.json", follow, affects, RESTORE):
                self.successors[version] = last
            if last and last not in listed:
                self.found.unchecked.append(
                    f"The successor of {self.noun} {version}, {last}, which was pruned or is lost."
                )
            if version in listed:
                self.found.add(self.path(version), "it is withdrawn, but still there", FORGOTTEN, FINISH)
        return [version for version in listed if version not in self.withdrawn]

    def manifests(self, versions: list[str]) -> Iterator[M]:
        for version in versions:
            path, affects = self.path(version), f"{self.noun} {version}"
            manifest = self.found.attempt(
                path, partial(self.read, self.found.store, version), affects, self.mend
            )
            if manifest and manifest.version != version:
                self.found.add(path, f"it is the manifest of {manifest.version!a}", affects, self.mend)
            elif manifest:
                yield manifest

    def check_latest(self, versions: list[str], sound: list[M]) -> str | None:
        """Gives the version that `latest` names, if that stands."""
        store, path = self.found.store, f"{self.folder}/latest"
        if not (versions or store.exists(path)):
            return None
        affects, mend = f"readers who name no {self.noun}", RESTORE
        if sound:
            newest = max(sound, key=lambda manifest: manifest.published).version
            mend = (
                f"Copy it and its manifest from a backup, or write a version in it; the newest is {newest}."
            )
        data = self.found.attempt(path, partial(store.read_bytes, path), affects, mend)
        latest = None if data is None else data.decode(errors="replace").strip()
        if latest is not None and latest not in versions:
            state = "withdrawn" if latest in self.withdrawn else "not here"
            self.found.add(path, f"it names {latest[:80]!a}, which is {state}", affects, mend)
        return latest if latest in versions else None
