"""Colour that comes of more than one source. Each file holds a unit square of two triangles."""

import base64
import io
import json
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pye57
import pytest
import trimesh
from PIL import Image
from pxr import Sdf

from pruneground import InputError
from pruneground.app.saving import save_points
from pruneground.formats import read_scan, summarise
from pruneground.formats.in_memory import scan_of
from pruneground.geometry.voxels import fill_faces

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], np.float32)
FACES = np.array([[0, 1, 2], [0, 2, 3]], np.uint16)
RED, BLUE = (255, 0, 0), (0, 0, 255)
HALF, QUARTER = 188, 137  # in sRGB, of full light


def png(*rows):
    Image.fromarray(np.array(rows, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture
def write(tmp_path):
    (tmp_path / "Half Grey.png").write_bytes(png([(HALF,) * 3] * 2))
    (tmp_path / "red.png").write_bytes(png([RED] * 2))
    (tmp_path / "red under blue.png").write_bytes(png([BLUE], [RED]))

    def written(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return written


def assert_triangles(scan, first, second=None):
    """Check the samples of the lower right triangle, and of the upper left one."""
    filled = fill_faces(scan, 0.05)
    (x, y, _), rgb = filled.xyz[len(scan) :].T, filled.rgb[len(scan) :].astype(int)
    assert min((x > y).sum(), (x < y).sum()) > 150
    assert np.abs(rgb[x > y] - first).max() <= 1
    assert np.abs(rgb[x < y] - (second or first)).max() <= 1


def ply(faces, of_faces=(), textures=(), of_vertices=(), vertex="{x} {y} 0"):
    lines = ["ply", "format ascii 1.0", *(f"comment TextureFile {name}" for name in textures)]
    lines += ["element vertex 4", *(f"property float {name}" for name in (*"xyz", *of_vertices))]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    lines += [*(f"property {own}" for own in of_faces), "end_header"]
    return "\r\n".join([*lines, *(vertex.format(x=x, y=y) for x, y, _ in SQUARE), *faces])


CHANNELS = ("red", "green", "blue")
COLOURED = {
    "faces": ["3 0 1 2 255 0 0", "3 0 2 3 0 0 255"],
    "of_faces": [f"uchar {c}" for c in CHANNELS],
}
TEXCOORD = "list uchar float texcoord"
LOW, HIGH = "6 .1 .1 .2 .1 .2 .2", "6 .1 .8 .2 .8 .2 .9"


@pytest.mark.parametrize(
    "content",
    [
        ply(**COLOURED),
        ply(**COLOURED, of_vertices=CHANNELS, vertex="{x} {y} 0 192 192 192"),
        ply(**COLOURED, textures=["missing.png"]),
        ply([f"3 0 1 2 {LOW}", f"3 0 2 3 {HIGH}"], [TEXCOORD], ["red under blue.png"]),
        ply(
            [f"3 0 1 2 {HIGH} 1", f"3 0 2 3 {HIGH} 0"],
            [TEXCOORD, "int texnumber"],
            ["red under blue.png", "C:\\scans\\RED.png"],
        ),
        ply(
            [f"3 0 1 2 {LOW} 9 9 9", "3 0 2 3 0 0 0 255"],
            [TEXCOORD, *COLOURED["of_faces"]],
            ["red.png"],
        ),
    ],
    ids=["faces", "blank vertices", "no texture", "texture", "two textures", "texture and faces"],
)
def test_each_face_of_a_ply_keeps_its_colour(write, tmp_path, content):
    assert_triangles(scan := read_scan(path := write("a.ply", content)), RED, BLUE)
    assert summarise(path)["has_colour"]
    assert_triangles(scan.select(np.arange(4)), RED, BLUE)
    save_points(scan, tmp_path / "out.ply")
    assert np.array_equal(read_scan(tmp_path / "out.ply").rgb, scan.rgb)


@pytest.mark.parametrize(
    "layout",
    [
        {"faces": ["4 0 1 2 3 8 0 0 1 0 1 1 0 1"], "of_faces": [TEXCOORD]},
        *(
            {"faces": ["4 0 1 2 3"], "of_vertices": names, "vertex": "{x} {y} 0 {x} {y}"}
            for names in ("st", "uv", ("texture_u", "texture_v"))
        ),
    ],
)
def test_a_ply_texture_counts_from_the_bottom(write, layout):
    scan = fill_faces(
        read_scan(write("a.ply", ply(**layout, textures=["red under blue.png"]))), 0.05
    )
    assert len(scan) > 350 and np.array_equal(scan.rgb, np.where(scan.xyz[:, [1]] < 0.5, RED, BLUE))


def test_a_plys_vertex_colours_come_before_its_faces_and_a_missing_texture_is_noted(write):
    content = ply(
        **COLOURED, textures=["gone.png"], of_vertices=CHANNELS, vertex="{x} {y} 0 0 {x} 0"
    )
    scan = read_scan(write("a.ply", content))
    assert scan.rgb[:, 1].tolist() == [0, 255, 255, 0] and not scan.rgb[:, [0, 2]].any()
    assert "gone.png" in scan.declared.notes[0]


class Gltf:
    """A model of one primitive."""

    def __init__(self, material=None, mode=4, **arrays):
        self.tree = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        arrays = {
            "POSITION": SQUARE,
            "TEXCOORD_0": SQUARE[:, :2],
            "indices": FACES.ravel(),
        } | arrays
        own = {name: self.accessor(values) for name, values in arrays.items() if values is not None}
        primitive = {"indices": own.pop("indices")} if "indices" in own else {}
        primitive |= {"attributes": own, "mode": mode} | ({"material": 0} if material else {})
        self.tree |= {"meshes": [{"primitives": [primitive]}], "materials": [material or {}]}
        self.tree |= {"images": [{"uri": "Half%20Grey.png"}], "textures": [{"source": 0}]}
        self.tree |= {"nodes": [{"mesh": 0}], "scenes": [{"nodes": [0]}]}

    def view(self, values):
        uri = f"data:;base64,{base64.b64encode(bytes(4) + values.tobytes()).decode()}"
        self.tree["buffers"].append({"uri": uri, "byteLength": 4 + values.nbytes})
        number = len(self.tree["bufferViews"])
        self.tree["bufferViews"].append(
            {"buffer": number, "byteOffset": 4, "byteLength": values.nbytes}
        )
        return {
            "bufferView": number,
            "componentType": {"f": 5126, "H": 5123, "B": 5121}[values.dtype.char],
        }

    def accessor(self, values):
        kind = f"VEC{values.shape[1]}" if values.ndim > 1 else "SCALAR"
        self.tree["accessors"].append(self.view(values) | {"count": len(values), "type": kind})
        return len(self.tree["accessors"]) - 1

    def read(self, write):
        return read_scan(write("a.gltf", json.dumps(self.tree)))


def material(factor, is_textured):
    texture = {"baseColorTexture": {"index": 0}} if is_textured else {}
    return {"pbrMetallicRoughness": {"baseColorFactor": [*factor, 1]} | texture}


def on_vertices(colour, kind=np.float32):
    return np.array([colour] * 4, kind)


GLOWING = {"emissiveTexture": {"index": 0}, "emissiveFactor": [1, 0.5, 0]}


@pytest.mark.parametrize(
    ("looks", "colours"),
    [
        (material((1, 0.5, 0), True), None),
        (material((1, 0.5, 0), False), on_vertices((0.5, 0.5, 0.5))),
        (material((1, 0.5, 0), False), on_vertices((HALF, HALF, HALF, 255), np.uint8)),
        (material((1, 1, 1), True), on_vertices((65535, 32768, 0, 65535), np.uint16)),
        (material((1, 1, 0), True), on_vertices((255, 128, 255, 255), np.uint8)),
        (material((0, 0, 0), False) | GLOWING, None),
    ],
)
def test_a_gltfs_factor_texture_and_vertex_colours_multiply(write, looks, colours):
    assert_triangles(scan := Gltf(looks, COLOR_0=colours).read(write), (HALF, QUARTER, 0))
    assert np.abs(scan.rgb - np.array([HALF, QUARTER, 0])).max() <= 1


def test_a_gltfs_factor_multiplies_the_colours_of_points(write):
    model = Gltf(
        material((1, 0.5, 0), False), 0, COLOR_0=on_vertices((0.5, 0.5, 0.5)), indices=None
    )
    scan = model.read(write)
    assert scan.faces is None and np.abs(scan.rgb - np.array([HALF, QUARTER, 0])).max() <= 1


@pytest.mark.parametrize(
    ("mode", "order"), [(6, [0, 1, 2, 3]), (5, [1, 2, 0, 3])], ids=["fan", "strip"]
)
def test_fans_and_strips_are_triangles(write, mode, order):
    for arrays in (
        {"indices": np.array(order, np.uint8)},
        {"indices": None, "POSITION": SQUARE[order]},
    ):
        scan = Gltf(material((1, 0, 0), False), mode, **arrays).read(write)
        assert len(scan.faces) == 2
        assert_triangles(scan, RED)


@pytest.mark.parametrize("has_base", [True, False])
def test_a_sparse_accessor_replaces_rows(write, has_base):
    model = Gltf(POSITION=SQUARE * np.float32([[1], [7], [7], [7]]))
    positions = model.tree["accessors"][0]
    values = {"bufferView": model.view(SQUARE[1:])["bufferView"]}
    positions["sparse"] = {"count": 3, "indices": model.view(np.uint8([1, 2, 3])), "values": values}
    if not has_base:
        del positions["bufferView"]
    assert np.array_equal(model.read(write).xyz, SQUARE)


@pytest.mark.parametrize(
    ("diffuse", "expected"), [("1 0.7373 0", (HALF, QUARTER, 0)), (".8 .8 .8", (HALF,) * 3)]
)
def test_an_objs_colour_tints_its_texture_unless_it_is_grey(write, diffuse, expected):
    write("a.mtl", f"newmtl m\nmap_Kd Half Grey.png\nKd {diffuse}\n")
    text = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1 4/1"
    assert_triangles(read_scan(write("a.obj", text)), expected)


def test_trimeshs_objects_are_coloured_as_their_files_are():
    def scan(**looks):
        return scan_of(trimesh.Trimesh(SQUARE, FACES, process=False, **looks))

    def visual(material, **more):
        return trimesh.visual.TextureVisuals(SQUARE[:, :2], material, **more)

    kinds, grey = trimesh.visual.material, Image.new("RGB", (2, 2), (HALF,) * 3)
    assert_triangles(scan(face_colors=[RED, BLUE]), RED, BLUE)
    several = kinds.MultiMaterial([kinds.SimpleMaterial(diffuse=own) for own in (BLUE, RED)])
    assert_triangles(scan(visual=visual(several, face_materials=[1, 0])), RED, BLUE)
    shaded = visual(kinds.PBRMaterial(baseColorTexture=grey))
    shaded.vertex_attributes["color"] = on_vertices((1, 0.5, 0))
    for own in (
        shaded,
        visual(kinds.PBRMaterial(baseColorTexture=grey, baseColorFactor=(255, 128, 0, 255))),
        visual(kinds.PBRMaterial(baseColorFactor=(128, 64, 0, 255))),
        visual(kinds.SimpleMaterial(grey, diffuse=(255, HALF, 0))),
    ):
        assert_triangles(scan(visual=own), (HALF, QUARTER, 0))


MESH = """#usda 1.0
def Mesh "Square" {
    int[] faceVertexCounts = [3, 3]
    int[] faceVertexIndices = [0, 1, 2, 0, 2, 3]
    point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    %s
}
"""
SCALED = """texCoord2f[] primvars:st = [(0, 0), (1, 0), (1, 1), (0, 1)] (interpolation = "vertex")
    rel material:binding = </Square/Paint>
    def Material "Paint" {
        token outputs:surface.connect = </Square/Paint/Surface.outputs:surface>
        def Shader "Surface" {
            color3f inputs:diffuseColor.connect = </Square/Paint/Image.outputs:rgb>
            token outputs:surface
        }
        def Shader "Image" {
            asset inputs:file = @a.png@
            float4 inputs:scale = (1, 0.5, 0, 1)
            float3 outputs:rgb
        }
    }
"""


def displayed(interpolation, *colours):
    listed = [tuple(value // 255 for value in colour) for colour in colours]
    return f'color3f[] primvars:displayColor = {listed} (interpolation = "{interpolation}")'


def usdz(path, text):
    """Its layer is binary, as those of phones are."""
    (layer := Sdf.Layer.CreateAnonymous(".usda")).ImportFromString(text)
    layer.Export(str(path.with_suffix(".usdc")))
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(path.with_suffix(".usdc"), "room.usdc")
        archive.writestr("a.png", png([(HALF,) * 3] * 2))
    return path


@pytest.mark.parametrize(
    ("looks", "colours"),
    [
        (SCALED, [(HALF, QUARTER, 0)]),
        (SCALED + displayed("uniform", RED, BLUE), [(HALF, QUARTER, 0)]),
        (displayed("constant", RED), [RED]),
        (displayed("uniform", RED, BLUE), [RED, BLUE]),
        (displayed("faceVarying", *[RED] * 3, *[BLUE] * 3), [RED, BLUE]),
    ],
    ids=["scale", "material first", "constant", "uniform", "faceVarying"],
)
def test_a_usdz_keeps_its_colours(tmp_path, looks, colours):
    assert_triangles(read_scan(usdz(tmp_path / "a.usdz", MESH % looks)), *colours)


def test_nothing_is_open_in_a_temporary_folder_when_it_is_removed(tmp_path, monkeypatch):
    """Windows cannot delete a file that is open or mapped."""
    held, remove = [], tempfile.TemporaryDirectory.cleanup

    def watched(folder):
        process = psutil.Process()
        files = [*process.open_files(), *getattr(process, "memory_maps", list)()]
        held.append([file.path for file in files if Path(folder.name).name in file.path])
        remove(folder)

    with pye57.E57(str(e57 := tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(
            {f"cartesian{a}": SQUARE[:, n].astype(float) for n, a in enumerate("XYZ")}
        )
    (cut := tmp_path / "cut.e57").write_bytes(e57.read_bytes()[:2048])
    whole = usdz(tmp_path / "a.usdz", MESH % SCALED)
    damaged = usdz(tmp_path / "b.usdz", MESH.replace("[3, 3]", "[3, 4]") % "")
    monkeypatch.setattr(tempfile.TemporaryDirectory, "cleanup", watched)
    for path in (whole, damaged, e57, cut):
        with suppress(InputError):
            read_scan(path)
    assert held == [[]] * 4
