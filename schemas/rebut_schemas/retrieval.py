"""Settings, schemas and manifests of retrieved evidence."""

from rebut_schemas.section import Section


class RetrieveSettings(Section):
    """Attaching evidence to ChangeMyView pairs."""
