"""The forms that the public functions take their common arguments in."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from rebut_schemas.settings import Settings, load_settings

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]
SettingsLike = Settings | Mapping[str, Any] | None


def as_list(locations: Locations) -> list[Location]:
    return [locations] if isinstance(locations, str | os.PathLike) else list(locations)


def as_settings(settings: SettingsLike) -> Settings:
    return settings if isinstance(settings, Settings) else load_settings(settings)
