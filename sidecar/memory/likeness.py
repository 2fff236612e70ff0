"""Comparing texts by their words, in English and Chinese.

A score only picks what to show a person or a model. It never drops a write, deletes an entry or lifts a hold.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import Stemmer

from sidecar.memory.text import normalise

_TERM = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+[+#]*")
_HAN = re.compile(r"[\u3400-\u9fff]")
_FILLER = re.compile(
    "a|an|the|is|are|was|be|been|am|s|of|in|on|at|for|with|by|that|this|it|its|as|and|also|very|really|uses?|"
    "please|just|will|do|does|we|i|my|our|their|user|[的地得了是在很都会要也就和与把个这那请使我们呢吧啊]"
)
_SENTENCE = re.compile(r"(?:[^.!?\n。！？]|\.(?=\S))+[?？]?")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without)\b|n['’]t\b|[不没别勿非未禁]")
_CLAUSE_BREAK = re.compile(r"([,;:.](?:\s+|$)|[，；：。、]|\s*\n\s*(?:[-*+] )?|\s+(?:and|but|[-–—|/])\s+)")
_SIMILAR = 0.6  # the overlap from which an entry is worth showing beside another


@lru_cache(maxsize=4096)
def terms(text: str) -> tuple[str, ...]:
    """The stems and Han characters that carry meaning, in order."""
    words = [
        word for word in _TERM.findall(normalise(text).replace("用户", "")) if not _FILLER.fullmatch(word)
    ]
    return tuple(Stemmer.Stemmer("english", 0).stemWords(words))


def weight(text: str) -> int:
    """How much a text says, in characters. A Han character counts twice."""
    return len(text.strip()) + len(_HAN.findall(text))


def overlap(one: str, other: str) -> float:
    """The share of the shorter text's terms that the longer has too."""
    first, second = set(terms(one)), set(terms(other))
    return len(first & second) / (min(len(first), len(second)) or 1)


def support(text: str, source: str) -> float:
    """The share of `text`'s terms that `source` has too."""
    wanted = set(terms(text))
    return len(wanted & set(terms.__wrapped__(source))) / (len(wanted) or 1)


def is_similar(one: str, other: str) -> bool:
    return overlap(one, other) >= _SIMILAR


def most_similar(text: str, others: Iterable[str], limit: int = 3) -> list[str]:
    similar = [other for other in dict.fromkeys(others) if is_similar(text, other)]
    return sorted(similar, key=lambda other: -overlap(text, other) - support(text, other))[:limit]


def states(source: str, fact: str) -> bool:
    """Whether each sentence of `fact` has all of its words in one sentence of `source`.

    A question states nothing, and neither does a sentence that is negated where the fact is not.
    """
    said = [each for each in _SENTENCE.findall(normalise(source.replace("\n", "。"))) if each[-1] != "?"]
    claims = [each for each in _SENTENCE.findall(normalise(fact)) if terms(each)]
    return bool(claims) and all(
        any(support(claim, each) == 1 and _is_negated(claim) == _is_negated(each) for each in said)
        for claim in claims
    )


def corrected(entry: str, old: str, new: str) -> str:
    """`entry` after a writer replaced the words `old` in it with `new`.

    Writers give either the new words alone, or the whole new entry. No clause that both leave out is lost.
    """
    words = old.strip().removeprefix("- ").split()
    found = re.search(r"\s+".join(map(re.escape, words)), entry, re.IGNORECASE) if words else None
    if not found:
        return new
    breaks = [each.span() for each in _CLAUSE_BREAK.finditer(entry)]
    start = max((end for _, end in breaks if end <= found.start()), default=0)
    stop = min((begin for begin, _ in breaks if begin >= found.end()), default=len(entry))
    others = [each for part in (entry[:start], entry[stop:]) for each in _CLAUSE_BREAK.split(part)[::2]]
    repeats_the_rest = all(_words(each) & _words(new) for each in others if _words(each))
    around = _words(f"{entry[start : found.start()]} {entry[found.end() : stop]}")
    is_fragment = _words(old) & _words(new) or len(_words(new)) <= len(_words(old))
    if around and is_fragment and not around & _words(new):
        return entry[: found.start()] + new + entry[found.end() :]
    return new if repeats_the_rest else entry[:start] + new.rstrip(".。") + entry[stop:]


def _is_negated(sentence: str) -> bool:
    return bool(_NEGATION.search(sentence))


def _words(text: str) -> set[str]:
    return set(_TERM.findall(normalise(text)))
