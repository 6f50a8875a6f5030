"""The whole product on the bundled sample."""

import shlex
import sys
import textwrap
from pathlib import Path

import typer

import rebut
from rebut.cli import output
from rebut.cli.options import Json, Store
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.store import Store as StoreFiles

app = typer.Typer()

_SAMPLE = Path(rebut.__file__).parent / "sample"
_PAIRS_SHOWN = 4


@app.command()
def demo(store: Store = None, as_json: Json = False) -> None:
    """Run everything on a small invented sample, in ./demo-store unless --store is given."""
    store = store or "demo-store"
    _refuse_real_data(store)
    print(
        "The sample is invented: it has the format of Reddit's dumps, and none of their text.",
        file=sys.stderr,
    )
    release = rebut.build(_SAMPLE / "dumps", store=store)
    rebut.index(_SAMPLE / "evidence", store=store)
    rebut.retrieve(store=store)
    output.show_release(release, as_json)
    if as_json:
        return
    thread = rebut.load("cmv_system", "test", store=store).to_pylist()[0]
    print(f"\nEvidence retrieved for the view: {thread['statement'].splitlines()[0]}\n")
    for passage in thread["passages"][:1]:
        print(textwrap.indent(textwrap.fill(f"{passage['title']}: {passage['text']}", 100), "  "))
    pairs = rebut.load("ftfy", store=store).sort_by([("contrast_probability", "descending")])
    print("\nSome pairs mined from the invented sample:")
    for pair in pairs[:_PAIRS_SHOWN].to_pylist():
        print(f"\n  r/{pair['subreddit']}, contrast {pair['contrast_probability']:.2f}")
        print(f"  - {pair['original']}\n  + {pair['rewritten']}")
    command, where = output.own_command(), f"--store {shlex.quote(store)}"
    print(f"\nNext:\n  {command} status {where}\n  {command} search 'rent control' {where}")
    print(f"  {command} build YOUR_DUMPS --store corpus")


def _refuse_real_data(location: str) -> None:
    from rebut_pipelines.evidence.reading import find_index
    from rebut_pipelines.extract.catalog import read_known

    store = StoreFiles.at(location)
    if store.exists(layout.INFO):
        index = find_index(store)
        files = [dump.file for dump in read_known(store)] + [
            each.file for each in (index.files if index else [])
        ]
        if any(Path(file.location).parts[-4:-2] != _SAMPLE.parts[-2:] for file in files):
            raise StoreError(f"{location} holds real data, and the demo's is invented; give another --store")
