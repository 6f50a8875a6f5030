"""Where things are in a store. docs/architecture.md describes each."""

INFO = "rebut-store.json"
LOCK = ".lock"
LEASES = ".leases"
WORK = ".work"

RAW = "raw"
EXTRACTION = f"{RAW}/extracted.json"
KNOWN_DUMPS = f"{RAW}/dumps"
SCANS = f"{RAW}/scans"
LOOKUPS = f"{RAW}/lookups"
RAW_PARTS = f"{RAW}/parts"
LEDGER = f"{RAW}/forgotten.json"

ANNOTATED = "annotated"
ANNOTATIONS = f"{ANNOTATED}/ftfy.json"
ANNOTATED_FTFY = f"{ANNOTATED}/ftfy"
CMV_ANNOTATIONS = f"{ANNOTATED}/cmv.json"
ANNOTATED_CMV = f"{ANNOTATED}/cmv"
SHARD_LISTS = f"{ANNOTATED}/released"
VERDICTS = f"{ANNOTATED}/verdicts"

RELEASES = "releases"
LATEST = f"{RELEASES}/latest"
SHARDS = f"{RELEASES}/shards"
BACKGROUNDS = f"{RELEASES}/backgrounds"
WITHDRAWN = "withdrawn"  # below both the releases and the retrievals

INDEX = "index"
RETRIEVED = "retrieved"
MODELS = "models"

FOLDERS = (LEASES, WORK, RAW, ANNOTATED, RELEASES, INDEX, RETRIEVED, MODELS)


def verdict(version: str) -> str:
    return f"{VERDICTS}/{version}.json"


def release(version: str) -> str:
    return f"{RELEASES}/{version}.json"
