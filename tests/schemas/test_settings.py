from datetime import date

import pytest

from rebut import SettingsError, load_settings
from rebut_schemas.settings import declared_settings, parse_assignments


def test_every_setting_has_help():
    assert [key for key, field in declared_settings().items() if not field.description] == []


@pytest.mark.parametrize("key", ["release.treshold", "threshhold", "relase.threshold"])
def test_an_unknown_key_suggests_the_nearest(key):
    with pytest.raises(SettingsError, match=r"did you mean 'release\.threshold'"):
        load_settings({key: 1})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", "[release]\nthreshold = 0.3\nvalidation_start = 2017-10-01\ntest_start = 2017-10-21"),
        (
            "a.yaml",
            "extract:\nrelease:\n  threshold: 0.3\n  validation_start: 2017-10-01\n  test_start: 2017-10-21",
        ),
        (
            "a.json",
            '{"release": {"threshold": 0.3, "validation_start": "2017-10-01"},'
            ' "release.test_start": "2017-10-21"}',
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_file(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding=encoding)
    assert load_settings(config=tmp_path / name).release.threshold == 0.3
    settings = load_settings(parse_assignments(["release.threshold=null"]), config=tmp_path / name)
    assert (settings.release.threshold, settings.release.test_start) == (None, date(2017, 10, 21))


def test_a_preset_is_a_starting_point():
    assert load_settings(preset="paper").contrast.features == "paper"
    assert load_settings({"contrast.features": "sentence"}, preset="paper").contrast.features == "sentence"
    with pytest.raises(SettingsError, match="unknown preset"):
        load_settings(preset="papers")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["release.threshold=2"], r"release\.threshold: .*less than or equal to 1"),
        (["release.threshold=nan"], r"release\.threshold"),
        (["release.threshold"], "key=value"),
        (["release.test_start=2017-10-21"], "together"),
        (["release.validation_start=2017-11-01", "release.test_start=2017-10-21"], "is after"),
        (["release.test_end=2017-10-21"], "needs a test_start"),
        (
            [
                "release.validation_start=2017-10-01",
                "release.test_start=2017-10-21",
                "release.test_end=9999-12-31",
            ],
            "leave it unset",
        ),
    ],
)
def test_a_wrong_value_is_named(flags, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(parse_assignments(flags))


@pytest.mark.parametrize(
    "text",
    [
        None,
        "release: [",
        "just words",
        "release:\n  threshold: 0.9\nrelease:\n",
        '{"a": 1, "a": 2}',
        "release: &a\n  threshold: *a\n",
        "&a {release: *a}",
        "release: !!set [1]",
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, text):
    if text:
        (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SettingsError, match=r"\A.*a\.yaml: .*\Z"):
        load_settings(config=tmp_path / "a.yaml")


def test_sections_may_share_an_anchor(tmp_path):
    (tmp_path / "a.yaml").write_text("claims: &both\n  epochs: 3\narguments:\n  <<: *both\n")
    settings = load_settings(config=tmp_path / "a.yaml")
    assert (settings.claims.epochs, settings.arguments.epochs) == (3, 3)


def test_odd_values_are_not_read_as_something_else():
    assert load_settings({"release.categories": ""}).release.categories is None
    assert load_settings({"release.categories": "~nobody9/table"}).release.categories.name == "table"
    with pytest.raises(SettingsError, match="no meaning here"):
        load_settings({"release.threshold": True})


def test_a_template_that_was_not_filled_in_is_named(tmp_path):
    (tmp_path / "settings.yaml").write_text("release:\n  threshold: {{ threshold }}\n")
    with pytest.raises(SettingsError, match=r"settings\.yaml: .*line 2"):
        load_settings(config=tmp_path / "settings.yaml")
