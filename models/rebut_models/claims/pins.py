"""The Hugging Face models that a claim generator needs. Nothing here imports torch."""

from rebut_models.pretrained.sources import pin
from rebut_schemas.claims import ClaimsSettings


def pins_of(settings: ClaimsSettings) -> dict[str, str]:
    """By role, downloading what is missing. Empty for the paper's model."""
    if not settings.backbone:
        return {}
    named = {
        "backbone": settings.backbone,
        "ranker": settings.ranker,
        "fluency_ranker": settings.fluency_ranker,
    }
    return {role: pin(source) for role, source in named.items() if source}
