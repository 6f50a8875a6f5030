"""Index new evidence sources, and retrieve passages and keyphrases for a release's ChangeMyView pairs.

It starts on each release. Trigger it by hand after adding a source.
"""

from airflow.sdk import dag, get_current_context, task

from rebut.scheduling import evidence, releases, wiring
from rebut_schemas.deployment import Deployment

deployment = Deployment.from_environment()


@dag(
    schedule=[wiring.RELEASE],
    max_active_runs=1,
    default_args=wiring.task_limits(deployment),
    params={"release": wiring.release_param()},
    description="Attach evidence to a release",
    doc_md=__doc__,
    tags=["rebut"],
)
def rebut_evidence() -> None:
    @task
    def index() -> None:
        evidence.index(deployment)

    @task(outlets=[wiring.RETRIEVAL])
    def retrieve() -> None:
        context = get_current_context()
        found = evidence.retrieve(deployment, releases.wanted(deployment, context))
        context["outlet_events"][wiring.RETRIEVAL].extra = found

    index() >> retrieve()


rebut_evidence()
