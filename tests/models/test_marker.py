import pytest

from rebut_models.ftfy.marker import NEEDLES, has_marker


@pytest.mark.parametrize(
    "text",
    ["FTFY", "owlsftfy", "IFTFY", "FTFTFYFY", "F.T.F.Y.", "Fixed that for you", "^fixed ^it ^4 ^u"],
)
def test_a_marker_is_found_and_holds_a_needle(text):
    assert has_marker(text)
    assert any(needle in text.lower().encode() for needle in NEEDLES)


@pytest.mark.parametrize(
    "text", ["fifty", "prefixed that for you", "fixed it for your aunt", "http://example.com/aFtFy"]
)
def test_other_text_has_none(text):
    assert not has_marker(text)
