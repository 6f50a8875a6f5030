"""Time `rebut extract` on any dump, beside a decompress-and-grep pipe and a script that parses every line.

Needs ripgrep, and the dump's own decompressor. With a second dump, also times two workers against one.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measure import REBUT, Measured, folder_size, measure

import rebut

DECOMPRESS = {".zst": "zstd -dc --long=31", ".bz2": "bzip2 -dc", ".xz": "xz -dc", ".gz": "gzip -dc"}
PLAIN_SCRIPT = """
import json, sys
print(sum("ftfy" in json.loads(line).get("body", "").lower() for line in sys.stdin.buffer))
"""


def pipe(dump: Path, *consumer: str) -> Measured:
    script = f'dump=$1; shift; {DECOMPRESS.get(dump.suffix, "cat")} < "$dump" | "$@"; test $? -le 1'
    return measure("sh", "-c", script, "sh", dump, *consumer)


def extract(dumps: Sequence[Path], folder: Path, workers: int = 1) -> tuple[Measured, Path]:
    store = Path(tempfile.mkdtemp(dir=folder))
    return measure(*REBUT, "extract", *dumps, "--store", store, "--workers", workers), store


def tiny_dumps(folder: Path) -> list[Path]:
    """Extracting these is all start-up."""
    paths = [folder / f"tiny{number}" for number in range(2)]
    for number, path in enumerate(paths):
        path.write_text(json.dumps({"id": "a", "body": "FTFY", "created_utc": 1e9 + number * 1e8}))
    return paths


def summary(runs: Sequence[float]) -> str:
    return f"{statistics.median(runs):.2f} ({min(runs):.2f} to {max(runs):.2f})"


def check_planted(store: Path, planted: Path) -> None:
    rebut.annotate(store=store)
    rebut.release(store=store)
    rows = rebut.load("ftfy_all", store=store).to_pylist()
    joined = {(row["reply_id"], row["parent_id"]) for row in rows if row["parent_text"]}
    pairs = [(pair["reply_id"], pair["parent_id"]) for pair in json.loads(planted.read_text())]
    print(f"planted pairs found: {sum(pair in joined for pair in pairs):,} of {len(pairs):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--second", type=Path, help="another month of about the same size")
    parser.add_argument(
        "--planted", type=Path, help="a JSON list of reply_id and parent_id that must be joined"
    )
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiny = tiny_dumps(folder)
        pipes, ours, startups = [], [], []
        for _ in range(args.rounds):  # in turns, so that a busy moment costs both alike
            pipes.append(pipe(args.dump, "rg", "-ic", "ftfy").seconds)
            startups.append(extract(tiny[:1], folder)[0].seconds)
            run, store = extract([args.dump], folder)
            ours.append(run.seconds - startups[-1])
        plain = pipe(args.dump, sys.executable, "-c", PLAIN_SCRIPT).seconds
        gigabytes = rebut.status(store=store).dumps[0].counts.bytes / 1e9
        print(f"{gigabytes:.2f} GB; median (range) of {args.rounds} rounds")
        print(f"pipe, seconds: {summary(pipes)}")
        print(f"extract less start-up, seconds: {summary(ours)}; start-up: {summary(startups)}")
        print(f"extract / pipe: {summary([a / b for a, b in zip(ours, pipes, strict=True)])}")
        print(f"plain script, once: {plain:.2f} s, {plain / statistics.median(pipes):.1f} times the pipe")
        print(f"peak memory: {run.memory / 1e9:.2f} GB")
        print(f"kept per GB read: {folder_size(store) / 1e6 / gigabytes:.2f} MB")
        if args.planted:
            check_planted(store, args.planted)
        if args.second:
            gains = []
            for _ in range(args.rounds):
                one, two = (
                    extract([args.dump, args.second], folder, n)[0].seconds
                    - extract(tiny, folder, n)[0].seconds
                    for n in (1, 2)
                )
                gains.append(one / two)
            print(f"two dumps, less start-up, speed-up of two workers over one: {summary(gains)}")


if __name__ == "__main__":
    main()
