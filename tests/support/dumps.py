"""Invented records, and the containers that dumps come in."""

import bz2
import gzip
import json
import lzma
import struct
from datetime import UTC, datetime

import zstandard

PARENT = "The new tax plan will help working families."
REPLY = "&gt; The new tax plan will help rich donors.\n\nFTFY"
KEEP_ALL = {"release.threshold": 0}


def at(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())


def comment(name, body, day="2017-08-10", parent="t3_thread", **fields):
    record = {"id": name, "body": body, "created_utc": at(day), "parent_id": parent, "link_id": "t3_thread"}
    return record | {"author": f"writer_{name}", "subreddit": "news", "score": 1} | fields


def post(name, title, day="2017-08-10", **fields):
    record = {"id": name, "title": title, "selftext": "", "created_utc": at(day)}
    return record | {"author": f"writer_{name}", "subreddit": "news", "score": 1} | fields


def pair(name, day="2017-08-10", **fields):
    """A parent `p<name>` and its reply `r<name>`, in words that no other pair has."""
    return [
        comment(f"p{name}", f"The plan for zone{name} will help working families.", day, **fields),
        comment(
            f"r{name}",
            f"&gt; The plan for zone{name} will help rich donors.\n\nFTFY",
            day,
            f"t1_p{name}",
            **fields,
        ),
    ]


def chatter(count, day="2017-08-10", prefix="c"):
    return [
        comment(f"{prefix}{n}", f"Remark number {n * 7919 % 10007} of the day.", day) for n in range(count)
    ]


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records).encode()


def zst(data):
    """As published: one frame that asks for a 2 GiB window and does not state its size."""
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=31)
    compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return compressor.compress(data) + compressor.flush()


def zst_blocks(data, rows_each=40):
    rows, blocks = data.splitlines(), b""
    for start in range(0, len(rows), rows_each):
        some, table, offset = rows[start : start + rows_each], b"", 0
        for row in some:
            table += struct.pack("<II", offset, len(row))
            offset += len(row)
        frame = zstandard.compress(struct.pack("<I", len(some)) + table + b"".join(some))
        blocks += struct.pack("<I", len(frame)) + frame
    return blocks


CONTAINERS = {
    "zst": zst,
    "zst_blocks": zst_blocks,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "gz": lambda data: gzip.compress(data, mtime=0),
    "ndjson": bytes,
}


def write(path, records):
    path.write_bytes(CONTAINERS.get(path.suffix[1:], bytes)(lines(records)))
    return path


def three_months(folder):
    """Six dumps. Replies `ra` to `re` have their parents in other files; that of `rf` is nowhere."""
    claim = "Policy {} will help working families."
    rewrite = "> Policy {} will help rich donors.\n\nFTFY"
    files = {
        "RC_2017-08.zst": [*pair("1"), *pair("2"), comment("pa", claim.format("A"), "2017-08-31")],
        "RC_2017-09.bz2": [
            *pair("3", "2017-09-05"),
            comment("ra", rewrite.format("A"), "2017-09-01", "t1_pa"),
            comment("rb", rewrite.format("B"), "2017-09-02", "t3_pb"),
            comment("rc", rewrite.format("C"), "2017-09-12", "t3_pc"),
            comment("pd", claim.format("D"), "2017-09-30"),
        ],
        "RC_2017-10.xz": [
            *pair("4", "2017-10-20T23:59:59"),
            *pair("5", "2017-10-21"),
            comment("rd", rewrite.format("D"), "2017-10-01", "t1_pd"),
            comment("re", rewrite.format("E"), "2017-10-25", "t3_pe"),
            comment("rf", rewrite.format("F"), "2017-10-26", "t1_pf"),
        ],
        "RS_2017-08.gz": [post("pb", claim.format("B"), "2017-08-30")],
        "RS_2017-09.zst": [post("pc", "A thought", "2017-09-11", selftext=claim.format("C"))],
        "RS_2017-10.ndjson": [post("pe", claim.format("E"), "2017-10-25")],
    }
    return [write(folder / name, records) for name, records in files.items()]
