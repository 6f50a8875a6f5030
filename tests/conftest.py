import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Before anything runs, so that no test touches the user's own key or store.
os.environ["REBUT_AUTHOR_KEY"] = "the tests' key"
os.environ.pop("REBUT_STORE", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REBUT_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped where nothing may be: {report.longrepr}"
    return report


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def dumps(tmp_path):
    (tmp_path / "dumps").mkdir()
    return tmp_path / "dumps"


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("REBUT_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("no real data; REBUT_TEST_DATA names its folder")
    return folder
