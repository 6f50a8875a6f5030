"""Settings of the contrastive claim generator."""

from rebut_schemas.training import TrainingSettings


class ClaimsSettings(TrainingSettings):
    """Sections 4.1 to 4.5 of Hidey and McKeown (2019)."""


PRESETS: dict[str, dict[str, object]] = {"paper": {}, "tiny": {}}
