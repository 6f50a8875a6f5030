"""A store of the first format opens, whole, in every later version. Never write its archive again.

It was made from the invented sample, with the tests' author key: a release of two months, a gated one of
three, an index, a retrieval, a very small model of each kind, and then one reply forgotten.
"""

import hashlib
import json
import tarfile
from pathlib import Path

import pytest

import rebut
from rebut.inspection import SAMPLE

FIXTURES = Path(__file__).parent / "fixtures"
STORED = json.loads((FIXTURES / "store-1.json").read_text())


@pytest.fixture
def store(tmp_path):
    with tarfile.open(FIXTURES / "store-1.tar.xz") as archive:
        archive.extractall(tmp_path, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return tmp_path / "store-1"


def digest(table):
    return hashlib.sha256(json.dumps(table.to_pylist(), default=str).encode()).hexdigest()[:16]


def assert_rows_stand(store):
    for version, digests in STORED["rows"].items():
        for name, expected in digests.items():
            rows = rebut.load(name, store=store, version=version, columns=STORED["columns"][name].split())
            assert digest(rows) == expected, (name, version)


def test_every_row_is_as_it_was_stored(store):
    assert_rows_stand(store)
    assert rebut.verify(store=store).faults == []
    with pytest.raises(rebut.StoreError, match=rebut.status(store=store).latest):
        rebut.load("ftfy", store=store, version=STORED["withdrawn"])
    assert "rent" in rebut.search("rent control", store=store)[0].text


@pytest.mark.slow
def test_its_models_write(store):
    assert rebut.ClaimGenerator(store=store).generate("Cats are the best pets.")[0].text
    assert rebut.ArgumentGenerator(store=store).generate("Cities should adopt rent control.")[0].passages


@pytest.mark.slow
def test_it_can_be_built_on_and_what_it_forgot_stays_out(store):
    rebut.build(SAMPLE / "dumps", store=store, settings={"release.threshold": 0}, workers=1)
    rows = rebut.load("ftfy_all", store=store).to_pylist()
    assert [row["reply_text"] for row in rows if row["dropped"] == "forgotten"] == [None]
    assert_rows_stand(store)
