"""Each mesh format holds a square whose texture is red, green, blue and yellow by quarters."""

import base64
import io
import json
import struct
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

import pruneground
from pruneground import InputError
from pruneground.formats import read_scan, summarise
from pruneground.formats.in_memory import scan_of
from pruneground.geometry.voxels import fill_faces

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], np.float32)
FACES = np.array([[0, 1, 2], [0, 2, 3]])
QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
OBJ = "mtllib a b.mtl\n{}vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl paint\nf 1/1 2/2 3/3 4/4\n".format(
    "".join(f"v {x} {y} {z}\n" for x, y, z in SQUARE)
)


def png(pixels=QUARTERS):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def assert_textured(scan, shift=(0, 0, 0), quarters=QUARTERS):
    filled = fill_faces(scan, 0.05)
    x, y, z = (filled.xyz[len(scan) :] - shift).T
    assert len(x) > 350 and np.allclose(z, 0, atol=1e-5)
    assert (filled.rgb[len(scan) :] == quarters[(y < 0.5) * 1, (x > 0.5) * 1]).all(1).mean() > 0.99


def textured_mesh():
    visual = trimesh.visual.TextureVisuals(SQUARE[:, :2], image=Image.fromarray(QUARTERS))
    return trimesh.Trimesh(SQUARE, FACES, visual=visual, process=False)


def gltf(**changes):
    """The square in quantised numbers, moved by two nodes, with its texture in a second UV set."""
    corners = (SQUARE * 65535).astype("<u2")
    parts = [corners, FACES.astype("<u2"), (SQUARE[:, :2] * [255, -255] + [0, 255]).astype("u1")]
    starts = np.cumsum([0, *(part.nbytes for part in parts)]).tolist()
    data = base64.b64encode(b"".join(part.tobytes() for part in parts)).decode()
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_1": 2}, "indices": 1, "material": 0}
    return {
        "asset": {"version": "2.0"},
        "buffers": [
            {"uri": f"data:application/gltf-buffer;base64,{data}", "byteLength": starts[3]}
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": start, "byteLength": part.nbytes}
            for start, part in zip(starts, parts, strict=False)
        ],
        "accessors": [
            {
                "bufferView": 0,
                "componentType": 5123,
                "count": 4,
                "type": "VEC3",
                "normalized": True,
            },
            {"bufferView": 1, "componentType": 5123, "count": 6, "type": "SCALAR"},
            {
                "bufferView": 2,
                "componentType": 5121,
                "count": 4,
                "type": "VEC2",
                "normalized": True,
            },
        ],
        "images": [{"uri": "my%20maps/a.png"}],
        "textures": [{"source": 0}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "texCoord": 1}}}],
        "meshes": [{"primitives": [primitive]}],
        "nodes": [
            {"translation": [5, 0, 0], "children": [1]},
            {"translation": [0, 0, 2], "mesh": 0},
        ],
        "scenes": [{"nodes": [0]}],
    } | changes


@pytest.fixture
def folder(tmp_path):
    """A model's folder with its texture, beside a file that it may not read."""
    (tmp_path / "model" / "my maps").mkdir(parents=True)
    (tmp_path / "model" / "my maps" / "a.png").write_bytes(png())
    (tmp_path / "outside.png").write_bytes(png())
    (tmp_path / "model" / "link.png").symlink_to(tmp_path / "outside.png")
    return tmp_path / "model"


def written(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def test_gltf_nodes_quantised_numbers_and_textures(folder):
    assert_textured(read_scan(written(folder / "a.gltf", gltf())), (5, 0, 2))


def test_a_texture_transform_is_applied(folder):
    tree = gltf()
    texture = tree["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]
    texture["extensions"] = {"KHR_texture_transform": {"offset": [0.5, 0]}}
    assert_textured(read_scan(written(folder / "a.gltf", tree)), (5, 0, 2), QUARTERS[:, ::-1])


def test_a_flat_material_colours_the_points_but_is_no_colour_of_the_scan(folder):
    flat = [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0.216, 0, 1]}}]
    path = written(folder / "a.gltf", gltf(materials=flat))
    assert (read_scan(path).rgb == [255, 128, 0]).all() and not summarise(path)["has_colour"]


def test_a_glb_and_the_same_objects_in_memory(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(
        textured_mesh(), transform=trimesh.transformations.translation_matrix([1, 2, 3])
    )
    scene.export(tmp_path / "a.glb")
    assert_textured(read_scan(tmp_path / "a.glb"), (1, 2, 3))
    assert_textured(scan_of(scene), (1, 2, 3))
    assert_textured(scan_of(textured_mesh()))
    assert np.array_equal(
        scan_of(trimesh.PointCloud(SQUARE, QUARTERS.reshape(4, 3))).rgb, QUARTERS.reshape(4, 3)
    )
    assert scan_of(trimesh.PointCloud(SQUARE)).rgb is None


def test_an_object_of_open3d_or_trimesh_is_a_scene(living_room):
    scan = living_room[0]
    attributes = {
        "__module__": "open3d.cpu.pybind.geometry",
        "points": scan.xyz,
        "colors": scan.rgb / 255,
    }
    for cloud in (type("PointCloud", (), attributes)(), trimesh.PointCloud(scan.xyz, scan.rgb)):
        (match,) = pruneground.load(cloud).ground("the red chair").meant
        assert np.allclose(match.box.center, [4.9, 3.85, 0.45], atol=0.06)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"buffers": [{"uri": "../outside.png", "byteLength": 4}]}, "not in the model's folder"),
        ({"accessors": [{"componentType": 5126, "count": 10**8, "type": "VEC3"}]}, "promises"),
        ({"nodes": [{"children": [1]}, {"children": [0], "mesh": 0}]}, "loop"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "export it plain"),
    ],
)
def test_a_bad_gltf_names_the_cause(folder, changes, message):
    with pytest.raises(InputError, match=message):
        read_scan(written(folder / "a.gltf", gltf(**changes)))


def test_a_cut_off_glb_is_refused(tmp_path):
    (path := tmp_path / "a.glb").write_bytes(
        content := textured_mesh().export(file_type="glb")[:-9]
    )
    with pytest.raises(InputError, match=f"promises {struct.unpack('<I', content[8:12])[0]:,}"):
        read_scan(path)


@pytest.mark.parametrize(
    "name", ["my maps/a.png", "-s 1 1 1 -bm 0.5 MY MAPS\\A.PNG", "C:\\x\\b.png"]
)
def test_an_obj_finds_its_texture_however_it_is_spelt(folder, name):
    (folder / "b.png").write_bytes(png())
    written(folder / "a b.mtl", f"newmtl paint\r\nKd 0 0 0\r\nmap_Kd {name}\r\n")
    assert_textured(scan := read_scan(written(folder / "a.obj", OBJ)))
    assert np.array_equal(scan.xyz, SQUARE)


@pytest.mark.parametrize("name", ["../outside.png", "{outside}", "link.png"])
def test_no_file_is_read_from_outside_the_folder(folder, name):
    name = name.format(outside=folder.parent / "outside.png")
    written(folder / "a b.mtl", f"newmtl paint\nKd 0.2 0.2 0.2\nmap_Kd {name}\n")
    for path in (
        written(folder / "a.obj", OBJ),
        written(folder / "a.gltf", gltf(images=[{"uri": name}])),
    ):
        scan = read_scan(path)
        assert "Missing from the model's folder" in scan.declared.notes[0]
        assert not summarise(path)["has_colour"]


def test_negative_indices_count_from_their_face(folder):
    triangle = "v 0 0 {0}\nv 1 0 {0}\nv 0 1 {0}\nf -3//1 -2//1 -1//1\n"
    scan = read_scan(written(folder / "a.obj", triangle.format(0) + triangle.format(1) + "f 1 2 6"))
    assert scan.faces.tolist() == [[0, 1, 2], [3, 4, 5], [0, 1, 5]]


def test_a_changed_texture_is_not_answered_from_the_cache(folder):
    written(folder / "a b.mtl", "newmtl paint\nmap_Kd my maps/a.png\n")
    path, brightest = written(folder / "a.obj", OBJ), []
    for pixels in (QUARTERS, QUARTERS // 5):
        (folder / "my maps" / "a.png").write_bytes(png(pixels))
        brightest.append(max(o.rgb.max() for o in pruneground.load(path).prepared.objects))
    assert brightest[0] > 100 and brightest[1] <= 51


MESH = """
def Xform "Room" {
    double3 xformOp:translate = (0, 0, 7)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def Mesh "Square" {
        int[] faceVertexCounts = [4]
        int[] faceVertexIndices = [0, 1, 2, 3]
        point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
        texCoord2f[] primvars:st = [(0, 0), (1, 0), (1, 1), (0, 1)] (interpolation = "faceVarying")
        rel material:binding = </Room/Paint>
    }
    def Material "Paint" {
        token outputs:surface.connect = </Room/Paint/Surface.outputs:surface>
        def Shader "Surface" {
            uniform token info:id = "UsdPreviewSurface"
            color3f inputs:diffuseColor.connect = </Room/Paint/Image.outputs:rgb>
            token outputs:surface
        }
        def Shader "Image" {
            uniform token info:id = "UsdUVTexture"
            asset inputs:file = @0/a.png@
            float3 outputs:rgb
        }
    }
}
"""
CUBE = """
def Xform "{name}_grp" (customData = {{ string Category = "{category}" }}) {{
    def Cube "{name}" {{
        double size = 1
        double3 xformOp:translate = {center}
        double3 xformOp:scale = {size}
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:scale"]
    }}
}}
"""


def usdz(path, layer):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("room.usda", f'#usda 1.0\n(metersPerUnit = 1\nupAxis = "Y")\n{layer}')
        archive.writestr("0/a.png", png())
    return path


def test_a_textured_usdz(tmp_path):
    assert_textured(read_scan(usdz(tmp_path / "a.usdz", MESH)), (0, 0, 7))


def test_a_usdz_may_not_draw_on_another_file(tmp_path):
    other = written(tmp_path / "other.usda", f"#usda 1.0\n{MESH}")
    with pytest.raises(InputError, match="not a layer of the package"):
        read_scan(usdz(tmp_path / "a.usdz", f'def "A" (references = @{other}@</Room>) {{}}'))


def test_roomplans_boxes_keep_their_names(tmp_path):
    boxes = [
        ("Wall0", "Wall", (0, 1.25, -2), (5, 2.5, 0.01)),
        ("Wall1", "Wall", (-2.5, 1.25, 0), (0.01, 2.5, 4)),
        ("Table0", "Table", (0, 0.37, 0), (1.4, 0.74, 0.8)),
        ("Chair0", "Chair(type: dining)", (0, 0.45, 0.8), (0.5, 0.9, 0.5)),
        ("Storage0", "Storage", (1.5, 0.5, -1.7), (1, 1, 0.5)),
    ]
    layer = "".join(CUBE.format(name=n, category=k, center=c, size=s) for n, k, c, s in boxes)
    path = usdz(tmp_path / "a.usdz", layer)
    for scene in (pruneground.load(path), pruneground.load(path)):
        (match,) = scene.ground("the cabinet against the wall").meant
        assert np.allclose(match.aabb.center, (1.5, 0.5, -1.7)) and match.box.size[
            2
        ] == pytest.approx(1)
        assert {m.label for m in scene.objects} == {"wall", "table", "chair", "cabinet"}
