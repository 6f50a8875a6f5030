"""What the backbone reads, and which of people's arguments it learns from."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from rebut_models.arguments.adapted.planner import Step, true_plan
from rebut_models.pretrained.backbone import Backbone
from rebut_models.retrieval.claim import claim_of, denial_of, topic_of
from rebut_models.retrieval.inference import Excerpt, Infer, best_excerpts
from rebut_models.text.tokens import URL, USER
from rebut_schemas.arguments import ArgumentsSettings

Row = Mapping[str, Any]

_TASK = (
    '\nSomeone claims: "{}"\nThat claim is wrong. {} Tell them why in one paragraph, '
    "as you would in a conversation, with short sentences and everyday words."
)
_BEARING = 0.5  # of the claim's content words
_PHRASE_TOKENS = 16
_SHORTLIST = 2  # rows that the ranker reads for each that is kept
_PER_THREAD = 4
_FULL_WORDS = 50


def fitting(backbone: Backbone, texts: Iterable[str], most: int) -> list[str]:
    """The first texts that have this many tokens together, and always one."""
    kept: list[str] = []
    for text in texts:
        most -= len(backbone.ids(text))
        if kept and most < 0:
            break
        kept.append(text)
    return kept


def shown_evidence(
    backbone: Backbone, settings: ArgumentsSettings, claim: str, ranked: Iterable[Excerpt]
) -> list[str]:
    """Those that bear on the claim. A small model would work any other into its argument too."""
    topic = topic_of(claim)
    near = (one.text for one in ranked if len(topic & topic_of(one.text)) >= _BEARING * len(topic))
    return fitting(backbone, dict.fromkeys(near), settings.max_passage_tokens) if settings.passages else []


def prompt_ids(
    backbone: Backbone,
    settings: ArgumentsSettings,
    claim: str,
    evidence: Sequence[str],
    plan: Sequence[Step],
) -> list[int]:
    """A small model goes on in the vein of what it read, so the denial is last and the post is left out."""

    def cut(text: str, most: int) -> str:
        return backbone.text(ids[:most]) if len(ids := backbone.ids(text)) > most else text

    topics = ", ".join(cut(phrase, _PHRASE_TOKENS) for step in plan for phrase in step.keyphrases)
    given = {"Background": cut(" ".join(evidence), settings.max_passage_tokens), "Topics": topics}
    sides = (cut(side, settings.max_statement_tokens) for side in (claim, denial_of(claim)))
    lines = [*(f"{label}: {text}" for label, text in given.items() if text), _TASK.format(*sides)]
    return backbone.request(backbone.ids("\n".join(lines)))


def example_of(backbone: Backbone, settings: ArgumentsSettings, row: Row) -> dict[str, Any]:
    """The evidence is what is nearest to the human argument, so that the backbone learns to use it."""
    sentences = fitting(backbone, row["sentences"][: settings.max_sentences], settings.max_argument_tokens)
    claim, argument = claim_of(row["statement"]), " ".join(sentences)
    excerpts = best_excerpts([passage["text"] for passage in row["passages"]], topic_of(argument))
    evidence = shown_evidence(backbone, settings, claim, sorted(excerpts, key=lambda one: -one.relevance))
    prompt = prompt_ids(backbone, settings, claim, evidence, true_plan(row)[: len(sentences)])
    return backbone.example(prompt, backbone.ids(argument)[: settings.max_argument_tokens])


def most_direct(infer: Infer, rows: Iterable[Row], most: int) -> list[Row]:
    """Those that open by taking on the claim. Most paragraphs of a reply are asides, or follow another."""
    threads = (thread for _, thread in groupby(rows, key=lambda row: row["thread_id"]))
    varied = (row for thread in threads for row in heapq.nlargest(_PER_THREAD, thread, key=_directness))
    shortlist = heapq.nlargest(_SHORTLIST * most, varied, key=_directness)
    if len(shortlist) <= most:
        return shortlist
    claims = [claim_of(row["statement"]) for row in shortlist]
    contradiction = infer([row["sentences"][0] for row in shortlist], claims)[:, 0]
    return [shortlist[at] for at in (-contradiction).argsort(kind="stable")[:most]]


def _directness(row: Row) -> float:
    claim, argument = topic_of(claim_of(row["statement"])), row["argument"]
    shared = len(claim & topic_of(row["sentences"][0])) + len(claim & topic_of(argument))
    fullness = min(len(argument.split()) / _FULL_WORDS, 1)
    return shared / max(len(claim), 1) + fullness / 2 - (URL in argument or USER in argument)
