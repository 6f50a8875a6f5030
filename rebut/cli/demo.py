"""The whole product on the bundled sample."""

import shlex
import sys
from pathlib import Path

import typer

import rebut
from rebut.cli import output
from rebut.cli.options import Json, Store
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.store import Store as StoreFiles

app = typer.Typer()

_SAMPLE = Path(rebut.__file__).parent / "sample" / "dumps"
_PAIRS_SHOWN = 4


@app.command()
def demo(store: Store = None, as_json: Json = False) -> None:
    """Build a corpus from a small invented sample, in ./demo-store unless --store is given."""
    store = store or "demo-store"
    if StoreFiles.at(store).exists(layout.INFO):
        dumps = rebut.status(store=store).dumps
        if any(Path(dump.location).parts[-4:-1] != _SAMPLE.parts[-3:] for dump in dumps):
            raise StoreError(f"{store} holds real dumps, and the demo's are invented; give another --store")
    print(
        "The sample is invented: it has the format of Reddit's dumps, and none of their text.",
        file=sys.stderr,
    )
    output.show_release(rebut.build(_SAMPLE, store=store), as_json)
    if as_json:
        return
    pairs = rebut.load("ftfy", store=store).sort_by([("contrast_probability", "descending")])
    print("\nSome pairs mined from the invented sample:")
    for pair in pairs[:_PAIRS_SHOWN].to_pylist():
        print(f"\n  r/{pair['subreddit']}, contrast {pair['contrast_probability']:.2f}")
        print(f"  - {pair['original']}\n  + {pair['rewritten']}")
    command = output.own_command()
    print(f"\nNext:\n  {command} status --store {shlex.quote(store)}")
    print(f"  {command} build YOUR_DUMPS --store corpus")
