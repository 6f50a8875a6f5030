"""The argument generator's recipe for the shared trainer, and loading what it publishes."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from rebut_models.arguments.generator import ArgumentGenerator, Prompt, pretrain, resources
from rebut_models.evaluation.own_words import own_words_score
from rebut_pipelines.models.catalog import checkpoint_folder, read_model
from rebut_pipelines.models.loading import load_generator
from rebut_pipelines.models.overlap import Identity
from rebut_pipelines.models.recipe import Recipe
from rebut_pipelines.models.training import train_model
from rebut_pipelines.models.variants import known_settings
from rebut_pipelines.release.reading import read_release
from rebut_pipelines.retrieval.reading import read_retrieval, read_retrieved
from rebut_schemas.arguments import ArgumentsSettings
from rebut_schemas.models import Measure, ModelVersion, Trained, TrainingData
from rebut_schemas.retrieval import ORACLE, Retrieval
from rebut_schemas.store import Store

LOGIC_VERSION = 1
PROMPT_COLUMNS = ("thread_id", "statement", "passages", "keyphrases")
COLUMNS = tuple(dict.fromkeys([*PROMPT_COLUMNS, "argument", *ArgumentGenerator.COLUMNS]))
# Both sides together, as for a release's duplicates: its test threads may repeat a validation post.
IDENTITY = Identity(ids=["thread_id"], texts=[["statement", "argument"]])

# Decoding an argument costs far more than learning from one.
_MOST_SCORED = 200


def train(store: Store, settings: ArgumentsSettings, retrieval: Retrieval, *, promote: bool) -> Trained:
    return train_model(store, _recipe(store, settings, retrieval, resources(settings)), promote=promote)


def recipe_of(store: Store, model: ModelVersion) -> Recipe[ArgumentGenerator]:
    settings = known_settings(ArgumentsSettings, model.settings)
    return _recipe(store, settings, read_retrieval(store, model.data.version), model.resources)


def _recipe(
    store: Store, settings: ArgumentsSettings, retrieval: Retrieval, learnt_from: dict[str, str]
) -> Recipe[ArgumentGenerator]:
    dates = read_release(store, retrieval.release).datasets["cmv"].dates

    def read(split: str) -> pa.RecordBatchReader:
        return read_retrieved(store, ORACLE, split, retrieval.version, COLUMNS)

    def create() -> ArgumentGenerator:
        generator = ArgumentGenerator.create(settings, lambda: read("train"))
        folder = checkpoint_folder(recipe.kind, recipe.version)
        pretrain(generator, lambda: read("train"), Store(f"{store.location}/{folder}/pretraining"))
        return generator

    recipe: Recipe[ArgumentGenerator] = Recipe(
        kind="arguments",
        logic_version=LOGIC_VERSION,
        settings=settings,
        data=TrainingData(dataset=ORACLE, release=retrieval.release, version=retrieval.version, dates=dates),
        read=read,
        identity=IDENTITY,
        create=create,
        restore=_restore,
        measure=Measure(
            name="own-words score",
            description="The F-score of content words and bigrams against the human argument, from 0 to 100. "
            "Words copied in runs from the statement or a passage earn nothing.",
        ),
        score=promotion_score,
        resources=learnt_from,
    )
    return recipe


def load(store: Store, version: str, device: str = "auto") -> tuple[ModelVersion, ArgumentGenerator]:
    model = read_model(store, "arguments", version)
    return model, load_generator(store, model, _restore, device)


def promotion_score(generator: ArgumentGenerator, rows: pa.Table) -> float:
    """The own-words score of the arguments written for evenly spaced oracle rows."""
    count = min(len(rows), _MOST_SCORED)
    rows = rows.take([at * len(rows) // count for at in range(count)])
    prompts = prompts_of(rows)
    inputs = [[prompt.statement, *prompt.passages] for prompt in prompts]
    return own_words_score(inputs, best_arguments(generator, prompts), rows["argument"].to_pylist()).value


def prompts_of(rows: pa.Table) -> list[Prompt]:
    """From `cmv_system` or `cmv_oracle`."""
    return [Prompt.of(row) for row in rows.select(PROMPT_COLUMNS).to_pylist()]


def best_arguments(generator: ArgumentGenerator, prompts: Sequence[Prompt]) -> list[str]:
    """One for each prompt; empty where the model gives none."""
    return [found[0].text if found else "" for found in generator.generate(prompts)]


def _restore(settings: dict[str, Any], files: dict[str, bytes]) -> ArgumentGenerator:
    return ArgumentGenerator.restore(known_settings(ArgumentsSettings, settings), files)
