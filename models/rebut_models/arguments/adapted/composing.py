"""From a batch of prompts to arguments, a sentence at a time: sample, rank, go on from the best, cite."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rebut_models.arguments.adapted.planner import Planner, Step
from rebut_models.arguments.adapted.prompts import prompt_ids, shown_evidence
from rebut_models.arguments.adapted.ranking import merits_of, said_phrases
from rebut_models.arguments.adapted.realizer import Context, Draft
from rebut_models.arguments.examples import Prompt
from rebut_models.arguments.writing import Argument, Sentence
from rebut_models.pretrained.backbone import Backbone
from rebut_models.retrieval.claim import claim_of, denial_opening, topic_of
from rebut_models.retrieval.inference import (
    Infer,
    best_excerpts,
    opposition,
    rank_by_stance,
    supporting_passage,
)
from rebut_models.text.tokens import tokenize
from rebut_schemas.arguments import ArgumentsSettings

_OPENING_TOKENS = 24
_NEAR_ENOUGH = 0.88  # of people's length: one more sentence would overshoot it by more


@dataclass
class _Work:
    prompt: Prompt
    claim: str
    plan: list[Step]
    order: list[int]
    ids: list[int]
    seed: list[int]
    chosen: list[Draft] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [draft.text for draft in self.chosen]


@dataclass(frozen=True)
class Composer:
    settings: ArgumentsSettings
    backbone: Backbone
    planner: Planner
    infer: Infer

    def write(self, prompts: Sequence[Prompt], attempt: int) -> list[Argument]:
        """One for each prompt. Another `attempt` draws other candidates."""
        everything = [self._prepare(prompt, attempt) for prompt in prompts]
        works, context = everything, Context(self.backbone, [work.ids for work in everything])
        while works:
            drafts = [self._drafts(row, work) for row, work in enumerate(works)]
            context.sample([draft for own in drafts for draft in own])
            going = [row for row, work in enumerate(works) if self._advance(work, drafts[row])]
            works = [works[row] for row in going]
            if works:
                context.keep(going)
                context.read([work.chosen[-1].ids for work in works])
        return [self._finish(work) for work in everything]

    def _prepare(self, prompt: Prompt, attempt: int) -> _Work:
        settings, claim = self.settings, claim_of(prompt.statement)
        excerpts = best_excerpts(prompt.passages, topic_of(claim))
        order = [*range(len(prompt.passages))]
        if settings.stance == "nli":
            excerpts = rank_by_stance(self.infer, excerpts, claim)
            order = [*dict.fromkeys([*(excerpt.passage for excerpt in excerpts), *order])]
        evidence = shown_evidence(self.backbone, settings, claim, excerpts)
        plan = self.planner.plan(prompt, settings.max_sentences)
        ids = prompt_ids(self.backbone, settings, claim, evidence, plan)
        seed = [settings.seed, attempt, zlib.crc32(prompt.statement.encode(errors="replace"))]
        return _Work(prompt, claim, plan, order, ids, seed)

    def _drafts(self, row: int, work: _Work) -> list[Draft]:
        before = [id_ for draft in work.chosen for id_ in draft.ids]
        statement = self.backbone.ids(work.claim)
        drafts = [
            Draft(row, before, statement, np.random.default_rng([*work.seed, len(work.chosen), number]))
            for number in range(self.settings.beam_size)
        ]
        if not work.chosen:  # left to itself, a small backbone often opens by taking no side
            drafts[0].start = self.backbone.ids(denial_opening(work.claim))[:_OPENING_TOKENS]
        return drafts

    def _advance(self, work: _Work, drafts: Sequence[Draft]) -> bool:
        """Add the best draft. False once the argument is complete."""
        whole = [draft for draft in drafts if draft.ended]
        # One that was cut off serves only when there would be no argument at all.
        usable = whole or [draft for draft in drafts if draft.text and not work.chosen]
        if not usable:
            return False
        keyphrases = work.plan[len(work.chosen)].keyphrases if self.settings.rerank else []
        against = opposition(self.infer, [draft.text for draft in usable], work.claim)
        merits = [
            merits_of(
                draft.text,
                draft.log_probability / len(draft.ids),
                stance,
                work.claim,
                keyphrases,
                work.sentences,
            )
            for draft, stance in zip(usable, against, strict=True)
        ]
        work.chosen.append(usable[int(np.argmax([one.total for one in merits]))])
        is_short = len(tokenize(" ".join(work.sentences))) < _NEAR_ENOUGH * self.planner.words
        return bool(whole) and is_short and len(work.chosen) < len(work.plan)

    def _finish(self, work: _Work) -> Argument:
        sentences = []
        for text, step in zip(work.sentences, work.plan, strict=False):
            citation = supporting_passage(self.infer, work.prompt.passages, text)
            sentences.append(Sentence(text, *step, supported=citation is not None, citation=citation))
        text, tokens = " ".join(work.sentences), sum(len(draft.ids) for draft in work.chosen)
        return Argument(
            text=text,
            tokens=tokenize(text.lower()),
            score=sum(draft.log_probability for draft in work.chosen) / max(tokens, 1),
            sentences=sentences,
            covered=sum(said_phrases(sentence.text, sentence.keyphrases) for sentence in sentences),
            passage_order=work.order,
        )
