import numpy as np
import pytest

from pruneground.alignment import find_frame, without_strays
from pruneground.geometry.box import turn_about_z


@pytest.mark.parametrize("degrees", [0, 17, -40, 110])
def test_the_floor_and_walls_are_found(living_room, degrees):
    frame = find_frame(living_room[0].xyz @ turn_about_z(np.radians(degrees)).T + [40, -7, -1.6])
    assert frame.origin[2] == pytest.approx(-1.6, abs=0.01)
    assert np.allclose(
        frame.rotation, turn_about_z(np.radians((degrees + 45) % 90 - 45)), atol=0.02
    )


def test_only_strays_and_invalid_points_are_dropped(living_room):
    xyz = np.vstack(
        [living_room[0].xyz, [[900, 0, 0], [0, 0, -40], [np.nan, 0, 0], [np.inf, 0, 0]]]
    )
    assert np.flatnonzero(~without_strays(xyz)).tolist() == list(range(len(xyz) - 4, len(xyz)))
