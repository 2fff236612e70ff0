"""One order from two: by words, and by meaning."""

from collections.abc import Mapping, Sequence

from sidecar.search.meaning.vectors import Nearness
from sidecar.search.query import Query, flatten
from sidecar.search.ranking import Hit

# Scores are in standard deviations of the passages' nearness to the query.
WORDS = 12.0  # for the best hit by words, times the square of the share of the query that any one hit has
# A source that has none of the query's words needs a passage this near. It is low, since a short
# query is seldom nearer than 0.6 even to its right answer.
LEAST_COSINE = 0.5


def fuse(
    query: Query, words: Sequence[Hit], coverage: float, near: Mapping[str, Nearness]
) -> dict[str, float]:
    """A score for each source's key.

    Words decide when some hit has nearly all of them, as for a name or an error. Meaning decides when none
    has many, as for a paraphrase or another language.
    """
    scores = {key: each.score for key, each in near.items() if each.cosine >= LEAST_COSINE}
    nearest = max((each.score for each in near.values()), default=0)
    best = max((hit.score for hit in words), default=1)
    for hit in words:
        key = hit.source.key
        # What is not embedded yet must not sink for that. Nor may meaning reorder those with the exact text.
        meaning = near[key].score if key in near and not _has_exact_text(hit, query) else nearest
        scores[key] = meaning + WORDS * coverage**2 * hit.score / best
    return scores


def _has_exact_text(hit: Hit, query: Query) -> bool:
    return bool(query.literal) and any(query.literal in flatten(each.snippet.text) for each in hit.matches)
