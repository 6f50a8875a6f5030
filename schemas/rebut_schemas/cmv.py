"""Settings for ChangeMyView pairs."""

from rebut_schemas.section import Section


class CmvSettings(Section):
    """Choosing and labelling ChangeMyView pairs."""
