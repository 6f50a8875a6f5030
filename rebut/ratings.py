"""Human rating studies of a generator's text."""

from pathlib import Path

from rebut.forms import Location, Locations, as_list
from rebut_schemas.evaluation import Ratings


def score_ratings(sheets: Locations, *, key: Location) -> Ratings:
    """Each system's mean ratings and the raters' agreement, from one filled sheet for each rater."""
    from rebut_models.evaluation.ratings import score_sheets

    return score_sheets([Path(sheet).expanduser() for sheet in as_list(sheets)], Path(key).expanduser())
