"""Finding the rewrite among the other things that a reply holds."""

import pytest

from rebut_models.ftfy.align import align

OLD = "The buses in this town are always on time."
NEW = "The buses in this town are never on time."
PARENT = f"I moved here last spring. {OLD} My landlord disagrees, but he hardly leaves the house."


@pytest.mark.parametrize(
    "reply",
    [
        f"> {NEW}\n\nFTFY",
        f"> {NEW}\nFTFY\nI waited an hour.",
        f"{NEW} ftfy. Seriously, I waited an hour.",
        f"{NEW}FTFY",
        f"{NEW} -- (FTFY)",
        f"{NEW} ^^^FTFTFY",
        f"{NEW} IFTFY :)",
        f"{NEW} FTFY you dreamer",
        f'"{NEW}" There, I fixed that for you.',
        f"*{NEW}*\n\n**F**ixed **t**hat **f**or **y**a",
        f"FTFY: {NEW}\n\nI waited an hour for the buses in this town.",
        f"FTFY\n\n{NEW}",
        f"Oh dear.\n\n> {NEW}\n\nI waited an hour yesterday. FTFY",
        f"Ha, good one. {NEW} FTFY",
        f'Surely it should say "{NEW}" FTFY',
        f"I think you mean: {NEW} FTFY",
        f"> {OLD}\n\n{NEW}\n\nFTFY",
        f"> {OLD}\n\n> {NEW}\n\nFTFY",
        f"> {OLD}\n\nFTFY\n\n{NEW}",
        f"> I moved here last spring.\n\nHi!\n\n> {NEW}\n\nFTFY\n\n> My landlord disagrees\n\nSo do I.",
        "> The buses in this town are ~~always~~ **never** on time.&#x200B;\n\nFTFY",
        "> The buses in this town are ~~always~~never on time.\n\n[FTFY](http://example.com)",
    ],
)
def test_the_rewrite_is_found(reply):
    pair = align(PARENT, reply)
    assert (pair.original, pair.edited, pair.rewritten) == (OLD, NEW, NEW)
    assert (pair.removed, pair.added) == ("always", "never")


@pytest.mark.parametrize(
    ("reply", "edited"),
    [
        ("never on time, FTFY", "never on time"),
        ("never on time, there I fixed it for you", "never on time"),
        ("*never on time FTFY", "never on time"),
        ("never on time* /ftfy", "never on time"),
        ("always on cliffFTFY", "always on cliff"),
        ("s/always/never/ FTFY", "never"),
        ("always -> never\n\nFTFY", "never"),
        (f"{OLD} In my dreams. FTFY", f"{OLD} In my dreams."),
        ("> always on time\n\nHardly!\n\n> a time machine\n\nFTFY", "a time machine"),
        (f"> {OLD}\n\nWalking is faster.\n\nFTFY", "Walking is faster."),
        (f"> {OLD}\n\n-Nobody\n\nFTFY", f"{OLD} -Nobody"),
    ],
)
def test_other_ways_to_write_one(reply, edited):
    pair = align(PARENT, reply)
    assert (pair.original, pair.edited) == (OLD, edited)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "FTFY",
        "There, fixed that for you!",
        "Here: [FTFY](http://example.com/a.png)",
        "http://example.com/a.png FTFY",
        "What does FTFY mean?",
        "what is ftfy",
        "I hate it when people say FTFY.",
        "FTFY means fixed that for you",
        "Sorry about that. I fixed it for you.",
        f"~~{OLD}~~ FTFY",
    ],
)
def test_a_reply_that_rewrites_nothing(reply):
    assert align(PARENT, reply) is None


def test_a_rewrite_of_several_lines():
    pair = align(
        "Roses are red\n\nViolets are blue\n\nGood night", "Roses are dead\n\nViolets are too\n\nFTFY"
    )
    assert (pair.original, pair.edited) == (
        "Roses are red Violets are blue",
        "Roses are dead Violets are too",
    )


def test_a_long_comment_copied_for_one_edit_is_pared_down():
    context = " ".join(f"Route {n} runs past the harbour every morning." for n in range(100, 108))
    pair = align(f"{context} {OLD}", f"> {context} {NEW}\n\nFTFY")
    assert (pair.original, pair.edited) == (OLD, NEW)


def test_a_list_is_one_rewrite():
    pair = align("- Dig\n- Plant the beans\n- Wait", "- Shop\n- Eat the beans\n- Nap\n\nFTFY")
    assert (pair.original, pair.edited) == ("Dig Plant the beans Wait", "Shop Eat the beans Nap")


def test_a_deeper_quotation_is_no_part_of_the_rewrite():
    pair = align(PARENT, f">> I moved here last spring.\n\n> {NEW}\n\nFTFY")
    assert (pair.original, pair.edited) == (OLD, NEW)


def test_there_presents_a_rewrite_even_without_a_comma():
    assert align("I like Mondays", "Moandays there I fixed it for you").edited == "Moandays"


@pytest.mark.parametrize("reply", ["~~kiwi~~ plum", "Every good cook adds a pinch of salt first"])
def test_a_rewrite_of_some_other_comment(reply):
    assert align("Nobody asked.", f"> {reply}\n\nFTFY") is None
