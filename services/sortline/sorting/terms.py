"""Names as sequences of units, so that one matcher serves Chinese and English.

A unit is one Chinese character, or one run of other letters and digits. Case, width, spacing and
punctuation are ignored.
"""

import re
from collections.abc import Container, Mapping

from sortline.core.text import normalize_text

type Term = tuple[str, ...]

UNIT_PATTERN = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
MAX_TERM_UNITS = 8


def parse_term(text: str) -> Term:
    return tuple(UNIT_PATTERN.findall(normalize_text(text)))


def add_plurals[Value](terms: Mapping[Term, Value]) -> dict[Term, Value]:
    """Return `terms` with their regular English plurals. A listed term overrides a derived one."""
    plurals = {
        (*term[:-1], plural): value
        for term, value in terms.items()
        if term and term[-1].isascii()
        for plural in _get_plurals(term[-1])
    }
    return plurals | dict(terms)


def _get_plurals(word: str) -> list[str]:
    if word.endswith(("s", "x", "ch", "sh")):
        return [word + "es"]
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy")):
        return [word[:-1] + "ies"]
    return [word + "s", word + "es"] if word.endswith("o") else [word + "s"]


def segment_term(term: Term, known_terms: Container[Term]) -> list[Term]:
    """Split `term` into members of `known_terms` and single unknown units.

    The split ends in a known term if it can. It then has the fewest unknown units, the fewest
    segments and the longest last segment, in that order of priority.
    """
    # For each prefix of `term`: the number of unknown units, and the segments.
    best: list[tuple[int, list[Term]]] = [(0, [])]
    for end in range(1, len(term) + 1):
        candidates = [
            (best[start][0] + (not is_known), [*best[start][1], term[start:end]])
            for start in range(max(0, end - MAX_TERM_UNITS), end)
            if (is_known := term[start:end] in known_terms) or start == end - 1
        ]
        if end == len(term):
            candidates = [c for c in candidates if c[1][-1] in known_terms] or candidates
        best.append(min(candidates, key=lambda candidate: (candidate[0], len(candidate[1]))))
    return best[-1][1]
