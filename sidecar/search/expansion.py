"""The terms that are searched for a query: its own, and the index's nearest to them."""

from difflib import get_close_matches
from itertools import islice

from sidecar.search.bm25 import BM25
from sidecar.search.query import Query
from sidecar.search.store import Store

_MAX_TERMS = 48  # a longer query keeps only its rarest terms
_EXPANDED = 3  # how many of the rarest words get variants
_SHORTEST = 4  # letters; a shorter word gets none
_MAX_COMPLETIONS = 4  # per word
_SUBSTITUTE_WEIGHT = 0.7  # a variant's weight if the word itself is not in the index
_EXTRA_WEIGHT = 0.35  # and if it is
_TYPO_SIMILARITY = 0.85  # difflib's ratio: about one wrong letter in seven
# Terms below this weight are dropped if they are common: they cost the most time and change the order least.
_MINOR_WEIGHT = 0.5
_COMMON = 1000  # documents, or _COMMON_SHARE of all if that is more
_COMMON_SHARE = 0.02


def expand(query: Query, store: Store, bm25: BM25) -> dict[str, float]:
    """Expand the three rarest terms with prefix and typo matches. Returns each term's weight."""
    weights = dict(query.weights)
    # Port 8443 is not port 84430.
    words = [word for word in dict.fromkeys(query.words) if len(word) >= _SHORTEST and not word.isdecimal()]
    for word in sorted(words, key=lambda word: -weights[word] * bm25.idf(word))[:_EXPANDED]:
        idf, known = bm25.idf(word), bm25.frequency(word) > 0
        weight = weights[word] * (_EXTRA_WEIGHT if known else _SUBSTITUTE_WEIGHT)
        for variant in _variants(word, known, store, bm25):
            weights.setdefault(variant, weight * min(1, idf / bm25.idf(variant)))
    common = max(_COMMON, bm25.count * _COMMON_SHARE)
    if bm25.count > common and any(
        bm25.frequency(term) for term in weights if weights[term] >= _MINOR_WEIGHT
    ):
        weights = {
            term: weight
            for term, weight in weights.items()
            if weight >= _MINOR_WEIGHT or 0 < bm25.frequency(term) < common
        }
    if len(weights) <= _MAX_TERMS:
        return weights
    rarest = sorted(filter(bm25.frequency, weights), key=lambda term: -weights[term] * bm25.idf(term))
    return {term: weights[term] for term in rarest[:_MAX_TERMS]}


def _variants(word: str, known: bool, store: Store, bm25: BM25) -> list[str]:
    """`postgres` for `postgresql` and the other way round, a whole hash for its start, or a typo's word."""
    found = store.completions(word, _MAX_COMPLETIONS)
    if word.isalpha():
        if not (known or found) and len(word) > _SHORTEST:
            found = get_close_matches(word, store.completions(word[:3], 100), 2, _TYPO_SIMILARITY)
        shorter = (word[:end] for end in range(len(word) - 1, max(_SHORTEST, len(word) - 6) - 1, -1))
        found += islice(filter(bm25.frequency, shorter), 1)
    return found
