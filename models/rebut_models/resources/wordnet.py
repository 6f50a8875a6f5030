"""WordNet's database files, in the format of wndb(5).

NLTK's reader is not used because it needs files that Debian's WordNet lacks.
"""

import zipfile
from pathlib import Path

from rebut_models.resources.installed import NLTK, nltk_corpus
from rebut_models.resources.record import LocalResource, describe
from rebut_schemas.errors import ResourceError

NLTK_CORPUS = "wordnet"
_PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_FILES = [f"{kind}.{part}" for kind in ("index", "data") for part in _PARTS.values()]
_RELATIONS = {"@", "~", "!"}  # hypernym, hyponym, antonym


def locate_wordnet(source: str) -> LocalResource:
    """NLTK's copy, or a folder of the database, or the folder above its `dict`."""
    given = nltk_corpus(NLTK_CORPUS) if source == NLTK else Path(source).expanduser().resolve()
    name = source if source == NLTK else str(given)
    if zipfile.is_zipfile(given):
        return describe(name, [given])
    for folder in (given, given / "dict"):
        if all((folder / file).is_file() for file in _FILES):
            return describe(name, [folder / file for file in _FILES])
    raise ResourceError(
        f"{given} is not a folder of WordNet's index.* and data.* files; "
        f"give one, or `{NLTK}` and run `rebut fetch`"
    )


class WordNet:
    def __init__(self, resource: LocalResource) -> None:
        self._name = resource.record.name
        self._data: dict[str, bytes] = {}
        self._senses: dict[str, dict[str, int]] = {}
        try:
            files = _read_files(resource.files)
            for letter, part in _PARTS.items():
                self._data[letter] = files[f"data.{part}"]
                self._senses[letter] = _first_senses(files[f"index.{part}"])
        except (OSError, KeyError, ValueError, IndexError, zipfile.BadZipFile) as error:
            raise self._damaged() from error

    def related(self, lemma: str) -> set[str]:
        """Synonyms, hypernyms, hyponyms and antonyms of the word's commonest sense in each part of speech.

        Its rarer senses would make a firearm of a gunman and a pedal. Compounds have spaces.
        """
        found = set()
        try:
            for letter, senses in self._senses.items():
                if lemma in senses:
                    words, pointers = self._synset(letter, senses[lemma])
                    found.update(words)
                    for part, offset in pointers:
                        found.update(self._synset(part, offset)[0])
        except (KeyError, ValueError, IndexError) as error:
            raise self._damaged() from error
        return found - {lemma}

    def _synset(self, letter: str, offset: int) -> tuple[list[str], list[tuple[str, int]]]:
        data = self._data["a" if letter == "s" else letter]  # "s" is a satellite adjective
        fields = data[offset : data.index(b"\n", offset)].decode("latin-1").split()
        if int(fields[0]) != offset:
            raise ValueError("no synset starts here")
        end = 4 + 2 * int(fields[3], 16)
        # An adjective may end in a note on its position, such as "(p)".
        words = [word.partition("(")[0].replace("_", " ").lower() for word in fields[4:end:2]]
        starts = range(end + 1, end + 1 + 4 * int(fields[end]), 4)
        return words, [(fields[at + 2], int(fields[at + 1])) for at in starts if fields[at] in _RELATIONS]

    def _damaged(self) -> ResourceError:
        return ResourceError(f"the WordNet at {self._name} is damaged; install it again")


def _read_files(paths: tuple[Path, ...]) -> dict[str, bytes]:
    if len(paths) > 1:
        files = {path.name: path.read_bytes() for path in paths}
    else:
        with zipfile.ZipFile(paths[0]) as archive:
            members = {Path(member).name: member for member in archive.namelist()}
            files = {name: archive.read(members[name]) for name in _FILES}
    # Offsets count bytes, so they are wrong in a copy that was checked out with Windows line ends.
    return {name: data.replace(b"\r\n", b"\n") for name, data in files.items()}


def _first_senses(index: bytes) -> dict[str, int]:
    """Each line ends with its senses' offsets, commonest first. The licence's lines are indented."""
    lines = (line.split() for line in index.decode("latin-1").splitlines() if line[:1].strip())
    return {fields[0]: int(fields[-int(fields[2])]) for fields in lines if "_" not in fields[0]}
