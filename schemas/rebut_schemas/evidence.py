"""Settings and manifests of the evidence index."""

from rebut_schemas.section import Section


class IndexSettings(Section):
    """Indexing and searching evidence."""
