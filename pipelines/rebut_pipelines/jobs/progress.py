"""A job's progress and time left: a bar on a terminal, and a line now and then in a log."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from rebut_pipelines.jobs.lanes import Lane, LaneReport
from rebut_schemas.errors import StoreError

log = logging.getLogger("rebut")

_LOG_EVERY = 30.0


def read_report(lane: Lane) -> LaneReport:
    exists = lane.store.exists(lane.report_path)
    return lane.store.read(lane.report_path, LaneReport) if exists else LaneReport()


@contextmanager
def showing_progress(stage: str, lanes: Sequence[Lane]) -> Iterator[None]:
    total = sum(task.weight for lane in lanes for task in lane.tasks) or 1
    console = Console(stderr=True)
    columns = (stage, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "left")
    bar = Progress(*columns, console=console, transient=True, speed_estimate_period=300)
    row = bar.add_task(stage, total=total)
    over = threading.Event()

    def watch() -> None:
        reports = [LaneReport() for _ in lanes]
        started = logged = time.monotonic()
        while not over.wait(0.5 if lanes[0].store.is_local else 3):
            with suppress(StoreError):  # the job itself reports a store that has failed
                reports = [
                    old if old.finished else read_report(lane)
                    for old, lane in zip(reports, lanes, strict=True)
                ]
            done, now = min(total, sum(report.done for report in reports)), time.monotonic()
            bar.update(row, completed=done)
            if done and not console.is_terminal and now - logged > _LOG_EVERY:
                left = timedelta(seconds=round((now - started) * (total - done) / done))
                log.info("%s: %d%%, %s left", stage, 100 * done / total, left)
                logged = now

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    if console.is_terminal:
        bar.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        if console.is_terminal:
            bar.stop()
