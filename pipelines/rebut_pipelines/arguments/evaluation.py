"""Scoring model versions on a split of retrieved evidence, in the two set-ups of section 6.2."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from rebut_models.arguments.generator import ArgumentGenerator, PlannerCounts, Prompt
from rebut_models.evaluation.diversity import commonest_words
from rebut_models.evaluation.meteor import Meteor
from rebut_models.evaluation.sheet import Item, Sheet
from rebut_models.resources.record import LocalResource
from rebut_pipelines.arguments import training
from rebut_pipelines.arguments.data import retrieval_for
from rebut_pipelines.arguments.table import HUMAN, RETRIEVAL, Setup, System, Table
from rebut_pipelines.models.catalog import read_model
from rebut_pipelines.models.overlap import refuse_trained_on
from rebut_pipelines.models.variants import refuse_train_split, train_variants, variant_name
from rebut_pipelines.retrieval.reading import read_retrieved
from rebut_schemas.argument_results import ArgumentsEvaluation, PlannerScores
from rebut_schemas.arguments import VARIANTS, ArgumentsSettings
from rebut_schemas.errors import InputError
from rebut_schemas.retrieval import ORACLE, SYSTEM, Retrieval
from rebut_schemas.store import Store

log = logging.getLogger("rebut")

ASPECTS = ("grammaticality", "appropriateness", "content_richness")
_RATED = {RETRIEVAL, "Seq2seqAug", "H&W", "CANDELA"}  # the systems of Table 4


@dataclass(frozen=True, kw_only=True)
class Request:
    store: Store
    release: str
    split: str
    wordnet: LocalResource | None
    sheet: Sheet | None


@dataclass(frozen=True)
class _Split:
    retrieval: Retrieval
    pairs: pa.Table
    """Of `cmv_oracle`."""
    threads: dict[str, Prompt]
    """Of `cmv_system`, by id."""
    table: Table


def evaluate(request: Request, version: str) -> ArgumentsEvaluation:
    model = read_model(request.store, "arguments", version)
    return _compare(request, _read_split(request), {variant_name(model, VARIANTS): model.version}, "auto")


def ablate(request: Request, settings: ArgumentsSettings) -> ArgumentsEvaluation:
    """Table 3. A variant that the store has is not trained again, and none is promoted."""
    refuse_train_split(request.split)
    split = _read_split(request)  # first, so that a mistake costs no training
    versions = train_variants(
        VARIANTS,
        settings,
        lambda variant: training.train(request.store, variant, split.retrieval, promote=False),
    )
    return _compare(request, split, versions, settings.device)


def retrieval_baseline(prompts: Sequence[Prompt]) -> list[str]:
    """Section 6.3: the top passage is the argument. It is empty where none was found."""
    return [prompt.passages[0] if prompt.passages else "" for prompt in prompts]


def _read_split(request: Request) -> _Split:
    retrieval = retrieval_for(request.store, request.release)

    def read(name: str, split: str, columns: Sequence[str]) -> pa.RecordBatchReader:
        return read_retrieved(request.store, name, split, retrieval.version, columns)

    pairs = read(ORACLE, request.split, training.COLUMNS).read_all()
    if not len(pairs):
        raise InputError(
            f"the {request.split} split of release {retrieval.release} has no pairs to evaluate on"
        )
    threads = read(SYSTEM, request.split, training.PROMPT_COLUMNS).read_all()
    learnt = (text for batch in read(ORACLE, "train", ["argument"]) for text in batch["argument"].to_pylist())
    table = Table(
        references=pairs["argument"].to_pylist(),
        threads=pairs["thread_id"].to_pylist(),
        commonest_words=commonest_words(learnt),
        meteor=Meteor(request.wordnet),
    )
    prompts = dict(zip(threads["thread_id"].to_pylist(), training.prompts_of(threads), strict=True))
    return _Split(retrieval, pairs, prompts, table)


def _compare(request: Request, split: _Split, versions: dict[str, str], device: str) -> ArgumentsEvaluation:
    store, on_validation = request.store, request.split == "validation"
    for version in versions.values():
        model = read_model(store, "arguments", version)
        refuse_trained_on(store, model, split.pairs, training.IDENTITY, allow_validated=on_validation)

    def by_argument(outputs: Sequence[str]) -> list[str]:
        by_thread = dict(zip(split.threads, outputs, strict=True))
        return [by_thread[thread] for thread in split.table.threads]

    found, oracle = [*split.threads.values()], training.prompts_of(split.pairs)
    systems: dict[Setup, list[System]] = {
        "system": [System(RETRIEVAL, by_argument(retrieval_baseline(found)))],
        "oracle": [System(RETRIEVAL, retrieval_baseline(oracle))],
    }
    planners = []
    for name, version in versions.items():
        log.info("Decoding %d threads and %d oracle rows with %s", len(found), len(oracle), name)
        _, generator = training.load(store, version, device)
        is_comparison = len(versions) > 1 and not generator.has_planner
        outputs = by_argument(training.best_arguments(generator, found))
        systems["system"].append(System(name, outputs, version, is_comparison))
        if generator.settings.model != "seq2seq":  # which reads no evidence, and would write the same
            outputs = training.best_arguments(generator, oracle)
        systems["oracle"].append(System(name, outputs, version, is_comparison))
        if generator.has_planner:
            planners.append(_planner_scores(name, version, generator, split.pairs))

    if request.sheet:
        rated = [system for system in systems["system"] if len(versions) == 1 or system.name in _RATED]
        _write_sheet(request.sheet, split, [System(HUMAN, split.table.references), *rated])
    return ArgumentsEvaluation(
        release=split.retrieval.release,
        retrieval=split.retrieval.version,
        split=request.split,
        n=len(oracle),
        threads=len(found),
        wordnet=request.wordnet.record.sha256 if request.wordnet else None,
        rows=[row for setup, written in systems.items() for row in split.table.rows(setup, written)],
        planners=planners,
    )


def _planner_scores(name: str, version: str, generator: ArgumentGenerator, pairs: pa.Table) -> PlannerScores:
    total = PlannerCounts(*map(sum, zip(*generator.planner_counts(pairs), strict=True)))

    def percent(part: int, whole: int) -> float | None:
        return 100 * part / whole if whole else None

    return PlannerScores(
        system=name,
        model=version,
        selection_precision=percent(total.true_positives, total.true_positives + total.false_positives),
        selection_recall=percent(total.true_positives, total.true_positives + total.false_negatives),
        function_accuracy=percent(total.functions_right, total.functions_total),
        stop_accuracy=percent(total.stops_right, total.stops_total),
    )


def _write_sheet(sheet: Sheet, split: _Split, systems: Sequence[System]) -> None:
    """An item for each thread, in the system set-up. Its first argument stands for Human."""
    items: dict[str, Item] = {}
    for at, thread in enumerate(split.table.threads):
        outputs = {system.name: system.outputs[at] for system in systems}
        items.setdefault(thread, Item(thread, split.threads[thread].statement, outputs))
    sheet.write([*items.values()], ASPECTS, ranked=True)
