"""Gathering what the report shows, and filling in its template."""

import base64
import hashlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from importlib import resources
from typing import TypeVar

import jinja2
from markupsafe import Markup

from rebut_pipelines.models.catalog import all_models
from rebut_pipelines.report import charts, counts, samples, text
from rebut_pipelines.report.outputs import Generators, write_outputs
from rebut_pipelines.retrieval.reading import all_retrievals, latest_retrieval
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Release
from rebut_schemas.retrieval import FALLBACKS
from rebut_schemas.store import Store

log = logging.getLogger("rebut")

T = TypeVar("T")

PAIRS, THREADS = 500, 12


def build_page(
    store: Store, release: Release, generators: Generators | None, *, seed: int = 0, invented: bool = False
) -> str:
    """Its size does not depend on the corpus's. Without `generators`, models have metrics alone."""
    notes = list(release.notes)
    threads = samples.sample_threads(store, release, THREADS, seed)
    retrievals = _if_readable("evidence", lambda: all_retrievals(store), notes) or []
    fitting = [each for each in retrievals if each.release == release.version] or retrievals
    # The latest need not be the newest, once `retrieve` has been run again with earlier settings.
    fitting = [each for each in fitting if each.version == latest_retrieval(store)] or fitting
    retrieval, evidence = fitting[-1] if fitting else None, None
    if retrieval:
        evidence = _if_readable("evidence", lambda: samples.evidence_of(store, retrieval, threads), notes)
    models = _if_readable("models", lambda: all_models(store), notes) or []
    outputs = {
        kind.kind: write_outputs(store, model, generators, seed)
        for kind in models
        for model in kind.versions
        if model.version == kind.promoted
    }
    style, script = _asset("page.css"), _asset("page.js")
    return _template().render(
        release=release,
        notes=notes,
        invented=invented,
        seed=seed,
        lines=sum(dump.counts.lines for dump in release.inputs),
        malformed=sum(dump.counts.malformed for dump in release.inputs),
        ftfy=counts.count_ftfy(store, release),
        cmv=counts.count_cmv(store, release),
        pairs=samples.sample_pairs(store, release, PAIRS, seed),
        threads=threads,
        retrieval=retrieval,
        evidence=evidence or {},
        fallbacks=FALLBACKS,
        models=models,
        outputs=outputs,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_allow(style)}; script-src {_allow(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )


def _if_readable(what: str, read: Callable[[], T], notes: list[str]) -> T | None:
    """A release is worth reporting on even where the rest of its store is not served, or is damaged."""
    try:
        return read()
    except StoreError as error:
        log.warning("the report leaves out the %s: %s", what, error)
        notes.append(f"This report leaves out the {what}, which could not be read.")
        return None


def _asset(name: str) -> str:
    return (resources.files("rebut_pipelines.report") / "templates" / name).read_text("utf-8")


def _allow(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every value passes through here, so no field can be overlooked.
        finalize=lambda value: text.visible(value) if type(value) is str else value,
    )
    environment.filters |= {
        "clip": text.clip,
        "count": "{:,}".format,
        "percent": "{:.2f}%".format,
        "day": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}",
    }
    environment.tests["web_address"] = text.is_web_address
    environment.globals |= {"mark_edit": text.mark_edit, "learning_curve": charts.learning_curve}
    return environment.get_template("page.html")
