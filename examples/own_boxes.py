"""Choose among your own detector's boxes, with no scan: python examples/own_boxes.py SENTENCE"""

import sys

from pruneground import Scene

# In metres, with z up. Matches keep your ids.
detections = [
    {"id": "t1", "label": "table", "center": [2.0, 2.0, 0.38], "size": [1.4, 0.8, 0.75]},
    {"id": "m1", "label": "mug", "center": [1.6, 2.1, 0.8], "size": [0.1, 0.1, 0.1]},
    {"id": "m2", "label": "mug", "center": [4.2, 0.3, 1.25], "size": [0.1, 0.1, 0.1]},
    {"id": "s1", "label": "shelf", "center": [4.2, 0.3, 0.6], "size": [0.9, 0.35, 1.2]},
    {"id": "d1", "label": "door", "center": [0.0, 0.6, 1.0], "size": [0.05, 0.9, 2.0]},
]
result = Scene.from_objects(detections).ground(sys.argv[1])
print(result.meant[0].id if result.found else " ".join(result.notes))
