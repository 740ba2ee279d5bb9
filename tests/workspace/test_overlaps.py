from itertools import product

import numpy as np
from scenes import circle

from topotrace import Region
from topotrace.workspace.overlaps import large_overlaps


def test_large_overlaps_are_those_that_intersecting_every_pair_finds():
    rng = np.random.default_rng(0)
    discs = [Region(circle(rng.uniform(0, 12, 2), rng.uniform(5, 10))) for _ in range(25)]
    regions = [*discs, Region(circle((6, 6), 10), [circle((6, 6), 8)])]
    either, both = set(), set()
    for a, b in product(regions, repeat=2):
        shared = a.polygon.intersection(b.polygon).area
        if shared > min(a.area, b.area) / 2:
            either.add((a, b))
        if shared > a.polygon.union(b.polygon).area / 2:
            both.add((a, b))
    found = large_overlaps(regions, regions)
    assert {tuple(each) for each in found if each.is_most_of_either} == either
    assert {tuple(each) for each in found if each.is_most_of_both} == both
    assert len(regions) < len(both) < len(either) < len(found)
