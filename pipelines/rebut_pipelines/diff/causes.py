"""Why two releases differ, from their manifests alone."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rebut_schemas.diff import Cause
from rebut_schemas.manifests import Release


def find_causes(before: Release, after: Release) -> list[Cause]:
    causes, old, new = list(_dumps(before, after)), _recipe(before), _recipe(after)
    for kind in old:
        causes += [
            Cause(kind=kind, name=name, before=old[kind].get(name), after=new[kind].get(name))
            for name in old[kind] | new[kind]
            if old[kind].get(name) != new[kind].get(name)
        ]
    return causes


def _dumps(before: Release, after: Release) -> Iterator[Cause]:
    """A dump is its bytes, so a new name is no change. New bytes under an old name are a replacement."""
    gone, come = _only_in(before, after), _only_in(after, before)
    for name in sorted(gone | come):
        for old, new in zip_longest(gone.get(name, []), come.get(name, [])):
            yield Cause(kind="dump", name=name, before=old, after=new)


def _only_in(release: Release, other: Release) -> dict[str, list[str]]:
    shared = {dump.sha256 for dump in other.inputs}
    hashes: dict[str, list[str]] = {}
    for dump in release.inputs:
        if dump.sha256 not in shared:
            hashes.setdefault(dump.name, []).append(dump.sha256)
    return hashes


def _recipe(release: Release) -> dict[str, dict[str, Any]]:
    dates = {name: d.dates.model_dump(mode="json") for name, d in release.datasets.items() if d.dates}
    return {
        "setting": _dotted(release.settings),
        "resource": release.resources,
        "classifier": {"version": release.classifier.version, **release.classifier.resources},
        "logic": {"schema": release.schema_version, **release.logic_versions},
        "split dates": _dotted(dates),
        "forgetting": {"ledger": release.forgetting.ledger} if release.forgetting else {},
        "software": {"rebut": release.code_version, **release.libraries},
    }


def _dotted(sections: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {f"{section}.{key}": value for section, each in sections.items() for key, value in each.items()}
