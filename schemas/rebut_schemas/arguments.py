"""Settings of the counter-argument generator."""

from rebut_schemas.training import TrainingSettings


class ArgumentsSettings(TrainingSettings):
    """Sections 5 and 6.4 of Hua, Hu and Wang (2019)."""


PRESETS: dict[str, dict[str, object]] = {"paper": {}, "tiny": {}}
