"""Resources that come inside a Python package, or from NLTK's downloader."""

import importlib.util
from pathlib import Path

from rebut_schemas.errors import ResourceError

NLTK = "nltk"


def package_folder(name: str) -> Path | None:
    """Where a package is installed, without importing it."""
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    return Path(spec.origin).parent if spec and spec.origin and spec.submodule_search_locations else None


def package_file(package: str, path: str) -> Path:
    folder = package_folder(package)
    if folder is None:
        raise ResourceError(f"{package} is not installed; run `pip install {package}`")
    return folder / path


def nltk_corpus(name: str) -> Path:
    """The corpus in NLTK's data folders: a folder, or the zip file that the downloader may leave packed."""
    import nltk

    for root in nltk.data.path:
        for path in (Path(root, "corpora", name), Path(root, "corpora", f"{name}.zip")):
            if path.exists():
                return path
    raise ResourceError(
        f"NLTK's {name} is not downloaded; run `rebut fetch` with these settings, or give a folder"
    )


def fetch_nltk_corpus(name: str) -> None:
    import nltk

    try:
        nltk_corpus(name)
    except ResourceError:
        try:
            nltk.download(name, quiet=True, raise_on_error=True)
        except (OSError, ValueError) as error:
            raise ResourceError(
                f"NLTK's {name} could not be downloaded ({type(error).__name__}); give a folder instead"
            ) from error
