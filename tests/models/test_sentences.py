import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rebut_models.text.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["It rained.", "we stayed in!", "Why not?"],
        ["Dr. Lee and J. Park came, e.g. on foot.", "It cost 3.50 each."],
        ["The U.S. Navy won.", "They live in the U.S.", "I do not."],
        ["Well... maybe not...", "Then again."],
        ['She said "stop."', "He did."],
        ['"Why?" he asked.'],
        ["That was fun. :)", "See you :D", "Bye! :P"],
        ['"Mind the gap." - The porter'],
        ["2. Boil the water."],
    ],
)
def test_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_a_line_end_or_a_forgotten_space_parts_sentences():
    assert split_sentences("No stop\nIt rained.We left example.com") == [
        "No stop",
        "It rained.",
        "We left example.com",
    ]


@settings(derandomize=True, deadline=None)
@given(st.text(alphabet='aB .!?"\n:)-'))
def test_no_text_is_lost(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
