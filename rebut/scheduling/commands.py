"""Running a `rebut` command from a task. Arguments go as a list, so no shell ever reads them."""

import json
import logging
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from airflow.sdk.exceptions import AirflowFailException

from rebut.scheduling import child, team
from rebut_schemas.deployment import Deployment, variable
from rebut_schemas.errors import JobError

log = logging.getLogger("airflow.task.rebut")


def required(deployment: Deployment, field: str) -> str:
    value: str | None = getattr(deployment, field)
    if not value:
        raise AirflowFailException(f"{variable(field)} is not set on this worker")
    return value


def options(**values: object) -> list[str]:
    """Each value is joined to its flag, so that none can pass for another flag. None leaves the flag out."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def run_stage(deployment: Deployment, *arguments: str) -> Any:
    """A command that runs a Beam job."""
    given = options(config=deployment.config, workers=deployment.workers)
    return run(deployment, *arguments, *given, beam_args=deployment.beam_args)


def run(deployment: Deployment, *arguments: str, beam_args: Sequence[str] = (), processes: int = 1) -> Any:
    """Gives its JSON result, and copies its progress and errors to the task's log."""
    command = ["rebut", *arguments, *options(store=required(deployment, "store")), "--json"]
    log.info("Running %s", shlex.join(command))  # Beam's options may hold credentials
    if beam_args:
        command += ["--", *beam_args]
    if processes > 1:
        command = [team.__name__, str(processes), *command]
    errors = []
    with tempfile.TemporaryFile() as result:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__, *command],
            stdin=subprocess.PIPE,
            stdout=result,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,  # so that it can clean up after a task that is killed with its group
        )
        assert process.stdin is not None
        assert process.stderr is not None
        try:
            for line in map(str.rstrip, process.stderr):
                log.info("%s", line)
                if line.startswith("error: "):
                    errors.append(line.removeprefix("error: "))
            process.wait()
        finally:
            process.stdin.close()
            process.stderr.close()
            process.wait()
        if not process.returncode:
            result.seek(0)
            return json.load(result)
    cause = "\n".join(dict.fromkeys(errors))  # each of several processes may report the same
    cause = cause or f"rebut {arguments[0]} ended with status {process.returncode}"
    raise (AirflowFailException if process.returncode == child.NEEDS_A_PERSON else JobError)(cause)
