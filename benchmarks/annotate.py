"""Annotate's pairs per second on one core, with the default classifier, on the pairs of any dumps."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import rebut
from rebut_schemas import layout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", nargs="+")
    with tempfile.TemporaryDirectory() as store:
        rebut.extract(parser.parse_args().dumps, store=store)
        # A first run loads spaCy and the encoder, which a worker does once.
        rebut.annotate(store=store, workers=1)
        shutil.rmtree(Path(store, layout.ANNOTATED))
        wall, processor = time.perf_counter(), time.process_time()
        rebut.annotate(store=store, workers=1)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        rebut.release(store=store)
        scores = rebut.load("ftfy_all", store=store)["contrast_probability"]
    pairs = len(scores) - scores.null_count
    print(f"{pairs:,} aligned pairs: {pairs / wall:.0f} a second, {pairs / processor:.0f} a processor second")


if __name__ == "__main__":
    main()
