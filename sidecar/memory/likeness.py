"""Whether two entries say the same thing, in English or Chinese."""

import re
from functools import lru_cache

import Stemmer

from sidecar.memory.document import normalise

_TERM = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+[+#]*")
_HAN = re.compile(r"[\u3400-\u9fff]")
_FILLER = re.compile(
    "a|an|the|is|are|was|be|been|am|s|of|in|on|at|for|with|by|that|this|it|its|as|and|also|very|really|"
    "please|just|will|do|does|we|i|my|our|their|user|[的地得了是在很都会要也就和与把个这那请使我们呢吧啊]"
)
# Stems that turn a fact into another fact.
_DECISIVE = re.compile(
    r".*\d.*|no|not|never|t|without|avoid|stop|except|longer|[不没无别勿非未禁一二两三四五六七八九十百千万]|"
    "one|two|three|four|five|six|seven|eight|nine|ten|(mon|tues|wednes|thurs|fri|satur|sun)day|"
    "januari|februari|march|april|may|june|juli|august|septemb|octob|novemb|decemb"
)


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


def is_restated(fact: str, text: str) -> bool:
    """Whether `text` may be `fact` in other words. Looser than a duplicate, but a new number is a new fact."""
    return overlap(fact, text) >= 0.66 and set(_details(fact)) <= set(_details(text))


def same_details(one: str, other: str) -> bool:
    """Whether both have the same numbers, dates and negations."""
    return _details(one) == _details(other)


def is_duplicate(one: str, other: str) -> bool:
    """Whether one is the other with a few words more. Swapping any word, or two, makes a new fact."""
    if normalise(one) == normalise(other):
        return True
    shorter, longer = sorted((terms(one), terms(other)), key=len)
    remaining = iter(longer)
    return (
        len(shorter) >= 0.75 * len(longer) > 0
        and all(term in remaining for term in shorter)
        and same_details(one, other)
    )


def _details(text: str) -> list[str]:
    return [term for term in terms(text) if _DECISIVE.fullmatch(term)]
