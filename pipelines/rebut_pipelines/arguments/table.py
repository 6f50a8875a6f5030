"""The rows of Table 3 (section 7.1), from what each system wrote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rebut_models.evaluation.bleu import bleu
from rebut_models.evaluation.diversity import describe_wording
from rebut_models.evaluation.meteor import Meteor
from rebut_models.evaluation.resampling import Measure, approximate_randomisation, estimate
from rebut_models.evaluation.rouge import rouge_2_recall
from rebut_schemas.argument_results import ArgumentScores, ArgumentsRow
from rebut_schemas.evaluation import Estimate

HUMAN = "Human"
RETRIEVAL = "Retrieval"

Setup = Literal["system", "oracle"]


@dataclass(frozen=True)
class System:
    name: str
    outputs: Sequence[str]
    """One for each human argument. In the system set-up, those of one thread are the same."""
    model: str | None = None
    is_comparison: bool = True
    """The others are tested against all the comparisons."""


@dataclass(frozen=True, kw_only=True)
class Table:
    """Both set-ups have the same references, so their scores compare."""

    references: Sequence[str]
    threads: Sequence[str]
    """Of each reference. Threads, not arguments, are resampled and swapped."""
    commonest_words: Sequence[str]
    meteor: Meteor

    def rows(self, setup: Setup, systems: Sequence[System]) -> list[ArgumentsRow]:
        measured = [(system, self._measures(system.outputs)) for system in systems]
        comparisons = [measures for system, measures in measured if system.is_comparison]
        rows = [self._row(setup, System(HUMAN, self.references), None)]
        for system, measures in measured:
            rivals = [] if system.is_comparison else comparisons
            scores = {name: _tested(own, [rival[name] for rival in rivals]) for name, own in measures.items()}
            rows.append(self._row(setup, system, ArgumentScores(**scores)))
        return rows

    def _measures(self, outputs: Sequence[str]) -> dict[str, Measure]:
        alone = [[text] for text in self.references]
        measures = {
            "bleu_2": bleu(outputs, alone, order=2),
            "bleu_4": bleu(outputs, alone, order=4),
            "rouge_2": rouge_2_recall(outputs, self.references),
            "meteor": self.meteor(outputs, self.references),
        }
        return {name: measure.grouped(self.threads) for name, measure in measures.items()}

    def _row(self, setup: Setup, system: System, scores: ArgumentScores | None) -> ArgumentsRow:
        wording = describe_wording(system.outputs, self.commonest_words)
        return ArgumentsRow(
            system=system.name, model=system.model, setup=setup, scores=scores, wording=wording
        )


def _tested(measure: Measure, rivals: Sequence[Measure]) -> Estimate:
    p_value = max((approximate_randomisation(measure, rival) for rival in rivals), default=None)
    return estimate(measure).model_copy(update={"p_value": p_value})
