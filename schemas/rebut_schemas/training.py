"""Settings that both generators' training shares."""

from rebut_schemas.section import Section


class TrainingSettings(Section):
    """Each generator's section extends this one."""
