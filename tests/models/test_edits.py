import random
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from rebut_models.ftfy.edits import align_words, apply_edits, copy_labels, edit_sequence

TOKENS = st.lists(st.sampled_from(["a", "A", "b", "c", "DELETE-1", "DELETE-0", "\\DELETE-2", "\\"]))


def edits_of(original, edited):
    return edit_sequence(original, edited, align_words(original, edited))


def test_the_papers_example():
    original = ["Hillary", "Clinton", "for", "president", "2020"]
    edited = ["Bernie", "Sanders", "for", "president"]
    edits = edits_of(original, edited)
    assert " ".join(edits) == "Hillary Clinton DELETE-2 Bernie Sanders for president 2020 DELETE-1"
    assert copy_labels(original, align_words(original, edited)) == [0, 0, 1, 1, 0]


def test_a_change_of_case_is_a_replacement():
    assert edits_of(["in", "paris"], ["in", "Paris"]) == ["in", "paris", "DELETE-1", "Paris"]


def test_a_writers_own_delete_token_is_no_instruction():
    edits = edits_of(["press", "it"], ["press", "it", "DELETE-2"])
    assert edits == ["press", "it", "\\DELETE-2"]
    assert apply_edits(edits) == ["press", "it", "DELETE-2"]


def test_deleting_too_much_deletes_all():
    assert apply_edits(["a", "DELETE-5", "b"]) == ["b"]


@settings(derandomize=True, deadline=None)
@given(TOKENS, TOKENS)
def test_applying_the_edits_gives_the_rewrite(original, edited):
    assert apply_edits(edits_of(original, edited)) == edited


def test_long_texts_are_aligned_across_blocks():
    rng = random.Random(0)
    original = [str(rng.randrange(900)) for _ in range(7000)]
    edited = [token for token in original if rng.random() > 0.05]
    alignment = align_words(original, edited)
    assert len(alignment) == len(edited)
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(alignment))
    assert apply_edits(edit_sequence(original, edited, alignment)) == edited
    assert align_words(original, ["x"] * 7000) == []
