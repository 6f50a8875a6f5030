"""The judged measures of Table 3's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rebut_models.pretrained.sources import name_of, pin
from rebut_schemas.errors import SettingsError
from rebut_schemas.models import ModelVersion
from rebut_schemas.training import JudgeSettings

if TYPE_CHECKING:
    from rebut_models.evaluation.opposition import ArgumentJudge


@dataclass(frozen=True)
class Judges:
    pins: dict[str, str]
    judge: "ArgumentJudge"


def load_judges(settings: JudgeSettings, models: Sequence[ModelVersion]) -> Judges:
    from rebut_models.evaluation.opposition import ArgumentJudge

    pins = {"nli": pin(settings.nli), "fluency": pin(settings.fluency)}
    for model in models:
        if (ranker := model.resources.get("ranker")) and _is_same(ranker, pins["nli"]):
            raise SettingsError(
                f"{name_of(ranker)} ranked the text of model {model.version}, so it cannot judge it; "
                "set judge.nli to another model"
            )
    return Judges(pins, ArgumentJudge(**pins))


def _is_same(one: str, other: str) -> bool:
    """By name at any revision, or by content under any name."""
    return name_of(one) == name_of(other) or one.rpartition("@")[2] == other.rpartition("@")[2]
