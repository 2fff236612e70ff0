"""Text to terms: stems, the parts of identifiers and paths, and CJK characters alone and in pairs.

A change to what this module returns needs a new `FORMAT` in `segments`. `Tail.encode` must give the same terms.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from operator import add

from sidecar.memory.tokenizer import CJK_RUN, STEMMER_VERSION, WORD, stem
from sidecar.search.words import BASE_FORMS, STOP_WORDS

_PIECE = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_CLITIC = re.compile(r"(?:\w*n['’]t|['’](?:s|d|m|re|ve|ll))$", re.IGNORECASE)
_HASH = re.compile(r"(?=.*\d)[0-9a-fA-F]{7,}")
_VERSION = re.compile(r"[vV]\d+\.")
_ACCENT = re.compile("[\u0300-\u036f]")
# Each level splits the parts from the level before: a path, a file name, an identifier.
_LEVELS = [re.compile(marks) for marks in ("[/:@]+", r"[.'’]", "[-_+#]+")]
_FULL_WIDTH = list(zip("，？！：；（）", ",?!:;()", strict=True))
_MAX_TERM = 80  # characters; a longer term is cut

_OTHER_FORMS = {
    stem(base): [form for form in BASE_FORMS if BASE_FORMS[form] == base] for base in BASE_FORMS.values()
}

VERSION = f"{STEMMER_VERSION} {unicodedata.unidata_version}"


def normalize(text: str) -> str:
    """Folds width. Case stays for now, because it shows where an identifier's parts begin."""
    if text.isascii():
        return text
    # Without its commonest full-width marks, most Chinese passes NFKC's quick check.
    for wide, narrow in _FULL_WIDTH:
        text = text.replace(wide, narrow)
    return unicodedata.normalize("NFKC", text)


def terms(text: str) -> list[str]:
    """Every term of `text`, as often as it occurs, in no particular order."""
    text = normalize(text)
    found = [term for each in map(word_terms, WORD.findall(text)) for term in each]
    if not text.isascii():
        for run in CJK_RUN.findall(text):
            found += run
            found += pairs(run)
    return found


def pairs(run: str) -> Iterator[str]:
    return map(add, run, run[1:])


@lru_cache(maxsize=1 << 14)
def word_terms(word: str) -> tuple[str, ...]:
    """The whole word, unless it is a stop word, and then its parts."""
    if "'" in word or "’" in word or "\\" in word:
        word = _CLITIC.sub("", word).replace("\\", "/")
    forms = [word] if word.isalpha() and (word.islower() or word.istitle()) else _forms(word)
    return tuple(dict.fromkeys(filter(None, map(_term, forms))))


def surface_hints(term: str) -> list[str]:
    """Substrings, one of which is in every lower-case word that stems to `term`. Stemming may change the end."""
    rewritten = len(term) > 2 and term.endswith(("e", "i", "bl"))
    return [term[:-1] if rewritten else term, *_OTHER_FORMS.get(term, ())]


def _forms(word: str) -> list[str]:
    forms, parts = [word], [word]
    for place, level in enumerate(() if word.isalnum() else _LEVELS):
        if level.search(word):
            parts = [piece for part in parts for piece in level.split(part)]
            forms += parts
        if not place and "." in word:
            forms += [part[1:] for part in parts if _VERSION.match(part)]
    return forms + [piece for part in parts if not _HASH.fullmatch(part) for piece in _PIECE.findall(part)]


@lru_cache(maxsize=1 << 12)  # identifiers share most of their parts
def _term(form: str) -> str:
    form = form.casefold()
    if not form.isascii():
        form = _ACCENT.sub("", unicodedata.normalize("NFD", form))
    if form in STOP_WORDS or not form.strip("_"):
        return ""
    if form.isalpha():
        form = stem(BASE_FORMS.get(form, form))
    return form[:_MAX_TERM]
