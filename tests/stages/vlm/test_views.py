import numpy as np
import pytest

from pruneground import Box, Region, Scan
from pruneground.rendering.framing import edge_views, side_views
from pruneground.research.synthetic.rooms import Piece, Room
from pruneground.stages.vlm.views import Views

RED = (255, 0, 0)


def views_of(scan, clarify=True):
    return Views(scan, Box.around(scan.xyz), clarify)


def red_pixels(image):
    red, green, _ = np.asarray(image, int).transpose(2, 0, 1)
    return (red > 3 * green + 60).sum()


def roofed(pieces, shift=(0, 0, 0)):
    scan, instances, _ = Room((4, 4, 2.6), pieces).scan(spacing=0.03)
    roof = scan.select(instances == 0)
    return np.vstack([scan.xyz, roof.xyz + np.array([0, 0, 2.6])]) + shift, np.vstack(
        [scan.rgb, roof.rgb]
    )


def test_the_oblique_cameras_are_the_papers():
    cameras = edge_views(Box.between(np.zeros(3), np.array([6.0, 4, 3])), (512, 512))
    eyes = [[3, 0, 3], [6, 2, 3], [3, 4, 3], [0, 2, 3]]
    faces = [[3, 4, 1.5], [0, 2, 1.5], [3, 0, 1.5], [6, 2, 1.5]]
    for camera, eye, face in zip(cameras, eyes, faces, strict=True):
        assert np.allclose(camera.position, eye) and camera.scale == pytest.approx(256)
        assert np.allclose(camera.project(np.array([face])), 256)


@pytest.mark.parametrize("place", [(1, 1), (5, 1), (5, 3)])
def test_side_cameras_are_raised_on_the_side_of_the_centre_and_hold_the_region(place):
    room, box = (
        Box.between(np.zeros(3), np.array([6.0, 4, 3])),
        Box(np.r_[place, 1], np.array([1, 1.5, 2])),
    )
    for axis, camera in enumerate(side_views(box.corners(), room, (512, 512))):
        offset = camera.position - box.center
        assert offset[axis] * (room.center - box.center)[axis] > 0 and offset[2] > 0
        assert offset[1 - axis] == pytest.approx(0)
        assert 210 < np.abs(camera.project(box.corners()) - 256).max() <= 256


def test_the_middle_room_of_nine_is_seen_from_every_side():
    table = [Piece("table", (2, 2, 0), rgb=RED)]
    rooms = [
        roofed(table * (x == y == 1), (4.1 * x, 4.1 * y, 0)) for x in range(3) for y in range(3)
    ]
    scan = Scan(*map(np.vstack, zip(*rooms, strict=True)))
    opened, closed = views_of(scan), views_of(scan, clarify=False)
    for views, least, most in ((opened, 100, np.inf), (closed, 0, 0)):
        assert all(
            least <= red_pixels(i) <= most for i in (views.overview.top, *views.overview.colours)
        )
    assert opened.notes == ("The views leave out the ceiling and the walls in the way.",)
    assert closed.notes == ()


def test_a_scan_without_walls_is_seen_from_above_its_furniture():
    pieces = [Piece("table", (2, 2, 0), rgb=RED, size=(1.2, 1.2, 0.9))]
    scan = Room((4, 4, 2.6), pieces).scan(spacing=0.03)[0]
    low = scan.select((scan.xyz[:, 2] < 0.92) & (np.abs(scan.xyz[:, :2] - 2) < 1.9).all(axis=1))
    raised, level = (views_of(low, clarify).overview.colours[0] for clarify in (True, False))
    assert red_pixels(raised) > 1.5 * red_pixels(level)
    assert views_of(low).notes == (
        "The scan is low, so its oblique views were taken from higher up.",
    )


def test_depth_maps_are_brighter_where_it_is_nearer(living_room):
    depth = np.asarray(views_of(living_room[0]).overview.depths[0])
    assert depth[0, 256] == 0 < depth[256, 256] < depth[500, 256]


@pytest.mark.parametrize("lamp", [False, True])
def test_a_dark_scan_is_brightened(living_room, lamp):
    scan = living_room[0]
    dim = scan.rgb // 8
    dim[scan.xyz[:, 0] < 0.3 * lamp - 0.1] = 255

    def brightness(views):
        return np.median(np.asarray(views.overview.top)[200:700, 200:700].max(axis=2))

    views = views_of(Scan(scan.xyz, dim))
    assert brightness(views) > 95 > 30 > brightness(views_of(Scan(scan.xyz, dim), clarify=False))
    assert "brightened" in views.notes[0] and "brightened" not in views_of(scan).notes[0]


def test_side_views_show_the_region_alone():
    scan = Scan(*roofed([Piece("table", (1, 1, 0), rgb=RED)]))
    views, room = views_of(scan), Box.around(scan.xyz)
    for low, high, is_seen in (
        ((0, 0), (2, 2), True),
        ((2, 2), (4, 4), False),
        ((9, 9), (9, 9), False),
    ):
        region = Region.over(np.array(low), np.array(high), room)
        assert [red_pixels(image) > 1000 for image in views.sides(region)] == [is_seen] * 2


def test_a_region_of_a_coarse_mesh_keeps_its_share_of_large_faces():
    floor = Scan.from_arrays(
        [[0, 0, 0], [9, 0, 0], [9, 9, 0], [0, 9, 0]],
        [RED] * 3 + [(240, 0, 0)],
        [[0, 1, 2], [0, 2, 3]],
    )
    region = Region.over(np.zeros(2), np.ones(2), Box.around(floor.xyz))
    assert all(red_pixels(image) > 20_000 for image in views_of(floor).sides(region))


@pytest.mark.parametrize("xyz", [[[0, 0, 0]], [[0, 0, 0], [3, 0, 0]], [[0, 0, 2.5], [3, 3, 2.5]]])
def test_scans_of_next_to_nothing_can_be_drawn(xyz):
    assert np.ptp(views_of(Scan.from_arrays(xyz)).overview.top) > 0
