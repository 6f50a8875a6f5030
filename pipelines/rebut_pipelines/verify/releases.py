"""Releases, by the quality gate's own checks of files, counts, leaks and dates."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pyarrow as pa

from rebut_pipelines.cmv.background import background_path
from rebut_pipelines.gate.files import check_files, shard_fault
from rebut_pipelines.verify.findings import RESTORE, Findings, restore_or
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Dataset, Release
from rebut_schemas.store import Store
from rebut_schemas.tables import DATASETS, SPLITS

REMAKE = restore_or(
    "copy the store, delete the copy's releases folder, run `rebut release` on the copy with this release's "
    "settings, and take the file of this name from it"
)

_NOTHING = Dataset(rows=0, shards=[])


@dataclass(frozen=True)
class Spooled(Store):
    """A remote store that keeps what it fetches, since the checks for leaks read a shard several times."""

    spool: Path

    def read_bytes(self, path: str) -> bytes:
        data = super().read_bytes(path)
        (self.spool / key_of(path)).write_bytes(data)
        return data

    def read_table(self, path: str, columns: list[str] | None = None) -> pa.Table:
        return Store(str(self.spool)).read_table(key_of(path), columns)


@dataclass
class ReleaseChecks:
    found: Findings
    shards: Store
    _judged: dict[str, list[str]] = field(default_factory=dict)

    def check(self, release: Release, *, can_be_remade: bool) -> None:
        path, mend = layout.release(release.version), REMAKE if can_be_remade else RESTORE
        for name, dataset in release.datasets.items():
            affects = f"{name} of release {release.version}"
            if name not in DATASETS:
                self.found.add(path, f"it has an unknown dataset, {name!a}", affects, mend)
                continue
            sound = [
                self.found.once(
                    f"{layout.RELEASES}/{shard.path}",
                    (name, shard),
                    partial(self._shard_fault, name, dataset, at),
                    affects,
                    mend,
                )
                for at, shard in enumerate(dataset.shards)
            ]
            problems = _miscounts(name, release)
            if all(sound):
                problems += self._gate_failures(release, name)
            elif dataset.splits:
                self.found.unchecked.append(f"The splits of {affects}, until its files are mended.")
            for problem in problems:
                self.found.add(path, problem, affects, mend)
        if background := release.resources.get("background"):
            affects = f"retrieval and the argument generator, for release {release.version}"
            self.found.file(background_path(layout.BACKGROUNDS, background), affects, mend)

    def _shard_fault(self, name: str, dataset: Dataset, at: int) -> str | None:
        shard = dataset.shards[at]
        if shard.split not in (SPLITS if f"{name}_all" in DATASETS else [None]):
            return f"the manifest gives it the split {shard.split!a}"
        fault = shard_fault(self.shards, name, shard)
        return "it is missing" if fault and _is_missing(fault) else fault

    def _gate_failures(self, release: Release, name: str) -> list[str]:
        """Of one dataset, whose shards are known to be sound. Releases often share a whole dataset."""
        key = key_of(name, release.datasets[name])
        if key not in self._judged:
            datasets = dict.fromkeys(DATASETS, _NOTHING) | {name: release.datasets[name]}
            try:
                checks = check_files(
                    self.shards, release.model_copy(update={"datasets": datasets}), lambda _: False
                )
                self._judged[key] = [check.reason.rstrip(".") for check in checks if not check.passed]
            except StoreError as error:  # a shard went away meanwhile
                return [str(error)]
        return self._judged[key]


def _is_missing(fault: str) -> bool:
    return fault.endswith(("No such file or directory", "HTTP 404 Not Found"))


def _miscounts(name: str, release: Release) -> list[str]:
    """What the gate takes on trust from the stage that counted."""
    dataset, kept, problems = release.datasets[name], name.removesuffix("_all"), []
    if missing := {kept, f"{kept}_all"} - release.datasets.keys():
        return [f"it has {name} without {missing.pop()}"]
    if len({shard.path for shard in dataset.shards}) < len(dataset.shards):
        problems.append(f"{name} lists a file twice")
    if name != kept:
        total = release.datasets[kept].rows + sum(dataset.dropped.values())
        if total != dataset.rows:
            problems.append(f"{name} has {dataset.rows:,} rows, but those kept and dropped make {total:,}")
    elif dataset.splits.keys() != {*SPLITS} or (dataset.rows and not dataset.dates):
        problems.append(f"{name} lacks a split or its dates")
    return problems
