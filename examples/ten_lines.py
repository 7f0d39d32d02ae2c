"""The Python API in ten lines: python examples/ten_lines.py SCAN SENTENCE"""

import sys

import pruneground

scene = pruneground.load(sys.argv[1])
result = scene.ground(sys.argv[2])
for match in result.meant:
    print(match.label, match.box.center, match.box.size)
