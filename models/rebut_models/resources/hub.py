"""A model's files, from a folder or from Hugging Face."""

import re
from collections.abc import Sequence
from pathlib import Path

from rebut_models.resources.record import LocalResource, describe
from rebut_schemas.errors import ResourceError

HUB_NAME = re.compile(r"(?P<name>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?")
COMMIT = re.compile(r"[0-9a-f]{40}")


def locate_model(source: str, filenames: Sequence[str]) -> LocalResource:
    """Find `filenames` in the folder `source`, or in the hub model `OWNER/NAME[@REVISION]`."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return describe(str(folder.resolve()), [_in_folder(folder, filename) for filename in filenames])
    match = HUB_NAME.fullmatch(source)
    if not match or folder.exists():
        raise ResourceError(f"{source} is neither a folder nor a Hugging Face name like OWNER/MODEL")
    name, revision, files = match["name"], match["revision"], []
    for filename in filenames:
        path = _download(name, filename, revision, filenames)
        # The cache's layout is snapshots/COMMIT/FILENAME. The other files must come from that commit.
        revision = path.parents[filename.count("/")].name
        files.append(path)
    return describe(name, files, revision)


def _in_folder(folder: Path, filename: str) -> Path:
    # Files saved one by one from the hub's web page lose their subfolder.
    for path in (folder / filename, folder / Path(filename).name):
        if path.is_file():
            return path
    raise ResourceError(f"{folder} lacks {filename}; copy it there from the model's repository")


def _download(name: str, filename: str, revision: str | None, wanted: Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if revision and COMMIT.fullmatch(revision):
            cached = try_to_load_from_cache(name, filename, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
        return Path(hf_hub_download(name, filename, revision=revision))
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        raise ResourceError(
            f"{filename} of {name} is not cached and could not be downloaded ({type(error).__name__}); "
            "run `rebut fetch` where Hugging Face can be reached, "
            f"or give a folder with {' and '.join(wanted)}"
        ) from error
