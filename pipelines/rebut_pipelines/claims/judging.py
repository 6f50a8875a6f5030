"""The judged columns of a claims evaluation. transformers is imported on use."""

import filecmp
from collections.abc import Mapping, Sequence

from rebut_models.evaluation.contrast import judge_claims
from rebut_models.pretrained.sources import folder_of, name_of, pin
from rebut_schemas.claim_results import ClaimsEvaluation
from rebut_schemas.errors import SettingsError
from rebut_schemas.training import JudgeSettings


def pin_judges(settings: JudgeSettings | None, used: Mapping[str, str]) -> dict[str, str]:
    """Refuses a judge that is among the pins that the generator `used`."""
    judges = {role: pin(source) for role, source in settings or ()}
    for role, judge in judges.items():
        if any(_same_model(judge, other) for other in used.values()):
            raise SettingsError(
                f"{name_of(judge)} wrote or ranked these claims, so it cannot judge them; set judge.{role}"
            )
    return judges


def _same_model(one: str, other: str) -> bool:
    """By name, or by weights, since a folder may hold a copy."""
    weights = (min(folder_of(pinned).glob("model*.safetensors")) for pinned in (one, other))
    return name_of(one) == name_of(other) or filecmp.cmp(next(weights), next(weights), shallow=False)


def with_judgements(
    result: ClaimsEvaluation,
    judges: dict[str, str],
    inputs: Sequence[str],
    outputs: Sequence[Sequence[str]],
    people: Sequence[str],
) -> ClaimsEvaluation:
    """`outputs` are those of each row."""
    from rebut_models.pretrained.judges import Fluency, Inference

    models = Inference(judges["nli"]), Fluency(judges["fluency"])
    *judged, theirs = (judge_claims(inputs, texts, *models) for texts in (*outputs, people))
    rows = [row.model_copy(update={"judged": one}) for row, one in zip(result.rows, judged, strict=True)]
    return result.model_copy(update={"rows": rows, "judges": judges, "people": theirs})
