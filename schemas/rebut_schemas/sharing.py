"""What `export` and `verify` report."""

from pydantic import computed_field

from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Manifest


class ExportedSplit(Manifest):
    dataset: str
    split: str | None
    """Null for a dataset that is not split."""
    rows: int
    files: list[str]
    """Relative to the export's folder."""


class Export(Manifest):
    folder: str
    version: str
    retrieval: str | None
    splits: list[ExportedSplit]


class Fault(Manifest):
    path: str
    """The file, relative to the store."""
    problem: str
    affects: list[str]
    mend: str


class Verification(Manifest):
    store: str
    releases: list[str]
    """The versions that were checked."""
    withdrawn: list[str]
    files: dict[str, int]
    """How many were checked, by the store's folder."""
    faults: list[Fault]
    unchecked: list[str]
    """What could not be checked, and why."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.faults

    def raise_if_failed(self) -> None:
        if count := len(self.faults):
            where = f"in {self.faults[0].path!a}" if count == 1 else f"the first in {self.faults[0].path!a}"
            raise StoreError(f"{self.store} has {count:,} {'fault' if count == 1 else 'faults'}, {where}")
