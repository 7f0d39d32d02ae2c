"""Put your own grounder behind the pruner: python examples/own_grounder.py SCAN SENTENCE"""

import sys

from pruneground import Box, Choice, SceneObject, load


class WhateverStandsThere:
    """Boxes the points between the floor and the ceiling. Call your own model in its place."""

    def ground(self, scan, query, region, description):
        crop = scan.points.select(region.covers(scan.points.xyz))  # .xyz, .rgb, .fields
        xyz = crop.xyz[(crop.xyz[:, 2] > 0.1) & (crop.xyz[:, 2] < 1.8)]
        if not len(xyz):
            return []
        return [Choice(SceneObject("mine", description.target, Box.around(xyz)), score=1.0)]


scene = load(sys.argv[1], grounder=WhateverStandsThere())  # add vlm=... for the paper's stages
for match in scene.ground(sys.argv[2]).meant:
    print(match.label, match.aabb.center, match.aabb.size)  # in the file's own frame
