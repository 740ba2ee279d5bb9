"""The order in which scored candidates are offered."""

import numpy as np

from topotrace.candidates.candidates import Candidates, RegionCache, Scores
from topotrace.candidates.table import CandidateTable

_DUPLICATE_IOU = 0.8  # of two candidates that agree better than this, the lesser is dropped
_VARIANT_IOU = 0.55  # above this, the lesser waits until other objects have had their turn
_VARIANT_WEIGHT = 0.15
_CHOSEN_WEIGHT = 1e3


def order_candidates(
    table: CandidateTable, scores: Scores, persistent: np.ndarray, cache: RegionCache
) -> Candidates:
    """Put the best disjoint set first, then other objects, then other versions of them.

    Candidates that are not marked `persistent` follow all that are, so that lowering T only
    lengthens the list.
    """
    priority = scores.rank.copy()
    priority[table.best_disjoint(scores.additive, persistent & scores.stands_out)] *= _CHOSEN_WEIGHT
    rows = np.lexsort((-priority, ~persistent))

    # The candidate that stands for its duplicates lasts as long as any of them.
    originals = table.first_duplicates(rows, _DUPLICATE_IOU)
    persistence = table.persistence.copy()
    np.maximum.at(persistence, originals, table.persistence[rows])
    rows = rows[originals == rows]

    variants = rows[table.first_duplicates(rows, _VARIANT_IOU) != rows]
    priority[variants] *= _VARIANT_WEIGHT
    rows = rows[np.lexsort((-priority[rows], ~persistent[rows]))]
    return Candidates(table.with_persistence(persistence), scores, cache).take(rows)
