from dataclasses import replace

import numpy as np
import pytest

from pruneground import Box, Scan
from pruneground.geometry.frame import Frame
from pruneground.geometry.paint import Paint
from pruneground.geometry.voxels import fill_faces
from pruneground.rendering.camera import Camera
from pruneground.rendering.cutaway import Cutaway
from pruneground.rendering.model import Model
from pruneground.rendering.raster import render
from pruneground.rendering.textured import TexturedMesh

FRONT = Camera.looking_at(np.array([0.0, 0, 0]), np.array([0.0, 1, 0]), (64, 48))


def wall(y, half, rgb):
    xyz = [[-half, y, -half], [half, y, -half], [half, y, half], [-half, y, half]]
    return Scan.from_arrays(xyz, [rgb] * 4, [[0, 1, 2], [0, 2, 3]])


def as_points(mesh):
    filled = fill_faces(mesh, 0.012)
    return Scan(filled.xyz, filled.rgb)


@pytest.mark.parametrize("convert", [lambda mesh: mesh, as_points], ids=["mesh", "points"])
def test_the_nearer_surface_hides_the_farther_and_both_are_closed(convert):
    near, far = wall(1, 0.25, [255, 0, 0]), wall(2, 1.5, [0, 0, 255])
    both = Scan(
        np.vstack([far.xyz, near.xyz]),
        np.vstack([far.rgb, near.rgb]),
        np.vstack([far.faces, near.faces + 4]),
    )
    view = render(Model.of(convert(both)), FRONT)
    assert np.allclose(view.depth[19:29, 27:37], 1, atol=0.01)
    assert np.allclose(view.depth[7:16, 15:49], 2, atol=0.01)
    assert np.isinf(view.depth[:, :12]).all() and (view.rgb[:, :12] == 255).all()
    assert view.rgb[24, 32].argmax() == 0 and view.rgb[10, 32].argmax() == 2


def test_a_floor_that_passes_behind_the_camera_is_drawn_at_its_true_depth():
    floor = Scan.from_arrays([[-50, -50, -1], [50, -50, -1], [0, 80, -1]], None, [[0, 1, 2]])
    view = render(Model.of(floor), FRONT)
    assert np.isinf(view.depth[:24]).all()
    rows, columns = np.mgrid[28:48, :64].reshape(2, -1)
    points = FRONT.unproject(np.c_[columns, rows] + 0.5, view.depth[rows, columns])
    assert np.allclose(points[:, 2], -1, atol=1e-4)


def test_a_fine_mesh_has_no_cracks_and_blends_its_colours():
    steps = np.linspace(-1, 1, 90)
    xyz = np.array([[x, 1 + 0.3 * x, z] for x in steps for z in steps])
    corner = np.arange(len(xyz)).reshape(90, 90)[:-1, :-1].ravel()
    faces = np.r_[
        np.c_[corner, corner + 1, corner + 90], np.c_[corner + 1, corner + 90, corner + 91]
    ]
    rgb = np.c_[127 + 127 * xyz[:, [0, 2]], np.full(len(xyz), 255)].astype(np.uint8)
    camera = Camera.looking_at(np.zeros(3), np.array([0.0, 1, 0]), (700, 700), 60)
    view = render(Model.of(Scan(xyz, rgb, faces)), camera)
    rows, columns = np.mgrid[:700, :700].reshape(2, -1)
    points = camera.unproject(np.c_[columns, rows] + 0.5, view.depth.ravel())
    assert np.allclose(points[:, 1], 1 + 0.3 * points[:, 0], atol=1e-4)
    colours = view.rgb.reshape(-1, 3).astype(float)
    assert np.allclose(colours[:, :2] / colours[:, 2:], 0.5 + points[:, [0, 2]] / 2, atol=0.02)


def test_a_plan_has_x_to_the_right_and_y_up():
    camera = Camera.above(Box(np.zeros(3), np.array([4.0, 4, 2])), (100, 100), margin=0)
    assert np.allclose(camera.project(np.array([[1.0, 2, 0.3]])), [[75, 0]])


def test_the_ceiling_and_the_near_wall_do_not_hide_the_room(living_room):
    scan = living_room[0]
    floor = scan.select(living_room[1] == 0)
    closed = Scan(
        np.vstack([scan.xyz, floor.xyz + np.array([0, 0, 2.5])]), np.vstack([scan.rgb, floor.rgb])
    )
    model, room = Model.of(closed), Box.around(closed.xyz)
    cutaway = Cutaway(model, room)

    def seen(camera, shown):
        depth = render(model, camera, shown).depth
        rows, columns = np.nonzero(np.isfinite(depth))
        return camera.unproject(np.c_[columns, rows] + 0.5, depth[rows, columns])

    above = Camera.above(room, (64, 64))
    assert np.median(seen(above, None)[:, 2]) > 2.4
    assert np.median(seen(above, cutaway.shown(above))[:, 2]) < 0.1
    outside = Camera.looking_at(np.array([3.2, -5, 1.5]), room.center, (64, 64), 30)
    assert np.median(seen(outside, None)[:, 1]) < 0.1
    assert np.median(seen(outside, cutaway.shown(outside))[:, 1]) > 3


def test_each_pixel_of_a_slanted_wall_shows_the_texel_that_lies_there():
    plain = wall(2, 1, (9, 9, 9))
    down, across = np.indices((64, 64))
    image = np.dstack([across * 4, (63 - down) * 4, np.full_like(down, 250)]).astype(np.uint8)
    uv = ((plain.xyz[:, ::2] + 1) / 2)[plain.faces]
    mesh = TexturedMesh(replace(plain, paint=Paint((image,), np.zeros(2, int), uv)), Frame())
    camera = Camera.looking_at(np.array([-1.4, 0.8, 0.5]), np.array([0.0, 2, 0]), (120, 90))
    view = mesh.render(camera, np.ones(len(mesh.model.faces), bool), 0)
    down, across = np.nonzero(seen := np.isfinite(view.depth))
    x, _, z = camera.unproject(np.c_[across, down] + 0.5, view.depth[seen]).T
    unshaded = view.rgb[seen][:, :2] / view.rgb[seen][:, 2:] * 250
    assert seen.mean() > 0.15 and not view.rgb[~seen].any()
    assert np.abs(unshaded - (np.c_[x, z] + 1) * 128).max() < 7
