"""Whether two entries say the same thing, in English or Chinese."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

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

# Words that narrow a fact, or put it in the past. Single letters name things: plan B, drive D.
_QUALIFIER = re.compile(
    "[a-z]|onli|unless|until|if|when|befor|after|first|last|sometim|rare|seldom|former|previous|old|new|"
    "more|less|most|least|max|min|[只仅除前后先曾偶少多最旧新若]"
)
_SIGN = re.compile(r"[<>]=?|!=|[≤≥≠%$€£¥]|(?<![\w-])-(?=\d)")
_NAME = re.compile(r"(?<=.)(?<![A-Za-z])[A-Z][A-Za-z]+")
_CLAUSE = re.compile(r"[,;。](?!\d)")
_SYNONYMS = [
    (re.compile(pattern), word)
    for pattern, word in {
        r"\b(?:can['’]?t|cannot)\b": "can not",
        r"\b(?:won['’]t|never)\b|n['’]t\b": " not",
        r"\b(?:likes?|loves?|favou?rs?)\b": "prefer",
        r"\b(?:repl(?:y|ies)|responses?)\b": "answer",
        r"\b(?:always|usually|generally|should|must)\b": "",
        "偏好|偏爱|喜爱|倾向于": "喜欢",
        "回复|答复": "回答",
        "采用": "用",
        "不要|请勿|禁止|切勿": "不",
        "一[名位个直般律定]|统一|总是|始终|通常|比较|非常|应该|必须": "",
    }.items()
]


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


def is_duplicate(one: str, other: str) -> bool:
    """Whether one is the other reworded, or with a few words more. Swapping a word, or two, makes a new fact."""
    if normalise(one) == normalise(other):
        return True
    shorter, longer = sorted((_gist(one), _gist(other)), key=lambda gist: len(gist.terms))
    if not shorter.terms or shorter.signs != longer.signs:
        return False
    remaining, extra = iter(longer.terms), Counter(longer.terms) - Counter(shorter.terms)
    return shorter.clauses == longer.clauses or (
        len(shorter.terms) >= 0.75 * len(longer.terms)
        and all(term in remaining for term in shorter.terms)
        and not any(
            term in longer.names or _DECISIVE.fullmatch(term) or _QUALIFIER.fullmatch(term) for term in extra
        )
    )


class _Gist(NamedTuple):
    terms: tuple[str, ...]
    clauses: list[tuple[str, ...]]  # sorted
    signs: list[str]
    names: tuple[str, ...]


@lru_cache(maxsize=4096)
def _gist(text: str) -> _Gist:
    folded = normalise(text)
    for pattern, word in _SYNONYMS:
        folded = pattern.sub(word, folded)
    clauses = sorted(filter(None, map(terms, _CLAUSE.split(folded))))
    return _Gist(terms(folded), clauses, _SIGN.findall(folded), terms(" ".join(_NAME.findall(text))))


def _details(text: str) -> list[str]:
    return [term for term in terms(text) if _DECISIVE.fullmatch(term)]
