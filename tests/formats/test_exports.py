"""Splats, STL, OFF, COLMAP's points and unusual PCD, each written as its maker describes it."""

import gzip
import struct

import lzf
import numpy as np
import pytest
import trimesh

from pruneground import InputError
from pruneground.formats import read_scan
from pruneground.formats.spz import zstd
from pruneground.geometry.voxels import fill_faces

COUNT = 300
_random = np.random.default_rng(0)
XYZ = (_random.random((COUNT, 3)) * [6, 4, 2.5] - [3, 1, 0]).round(3)
RGB = (_random.integers(0, 200, (COUNT, 1)) + _random.integers(0, 50, (COUNT, 3))).astype(np.uint8)
ALPHA = np.where(np.arange(COUNT) < 20, 9, 250).astype(np.uint8)


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_scan(tmp_path / name)

    return write_and_read


def assert_same(scan, within=1e-4, levels=0):
    assert np.abs(scan.xyz - XYZ).max() <= within
    assert np.abs(scan.rgb.astype(int) - RGB).max() <= levels


def assert_splats(scan, within, levels):
    assert_same(scan, within, levels)
    assert np.array_equal(scan.declared.faint, ALPHA < 10)


def packed(*columns):
    kinds = [(f"c{n}", own.dtype, own.shape[1:]) for n, own in enumerate(columns)]
    return np.rec.fromarrays(columns, kinds).tobytes()


def lines(*columns):
    return "".join(" ".join(f"{v:.10g}" for v in row) + "\n" for row in np.column_stack(columns))


def test_splat(read):
    sizes, turns = np.full((COUNT, 3), 0.01, "<f4"), np.full((COUNT, 4), 192, "u1")
    content = packed(XYZ.astype("<f4"), sizes, RGB, ALPHA, turns)
    assert_splats(read("a.splat", content), 1e-4, 0)
    for damaged, message in ((content[:-5], "cut off"), (_random.bytes(3200), "not a .splat")):
        with pytest.raises(InputError, match=message):
            read("a.splat", damaged)


def spz(version, axes=None, bits=12):
    fixed = np.rint(XYZ * 2**bits).astype("<i4").view("u1").reshape(-1, 4)[:, :3]
    colours = np.rint(((RGB / 255 - 0.5) / 0.2820948 * 0.15 + 0.5) * 255).astype("u1")
    columns = [
        own.tobytes() for own in (XYZ.astype("<f2") if version == 1 else fixed, ALPHA, colours)
    ]
    columns += [bytes(COUNT * width) for width in (3, 3 if version < 3 else 4, 24)]
    extensions = (
        struct.pack("<2I3f3I", 0xADBE0002, 12, 0, 1, 2, 0xADBE0003, 4, axes) if axes else b""
    )
    header = struct.pack("<4s2I3B", b"NGSP", version, COUNT, 2, bits, 2 * bool(axes))
    if version < 4:
        return gzip.compress(b"".join([header, b"\0", *columns, extensions]))
    frames = [zstd.compress(column) for column in columns]
    table = [struct.pack("<2Q", len(a), len(b)) for a, b in zip(frames, columns, strict=True)]
    return b"".join(
        [header, struct.pack("<BI12x", 6, 32 + len(extensions)), extensions, *table, *frames]
    )


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_each_version_of_spz(read, version):
    assert_splats(read("a.spz", spz(version)), 2e-3, 1)
    assert_splats(read("a.spz", spz(version, bits=16)), 2e-3, 1)
    ups = [read("a.spz", spz(version, axes)).declared.up for axes in (None, 6, 7, 10, 12)]
    assert ups == [(0, 1, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)]
    with pytest.raises(InputError, match="cut off"):
        read("a.spz", spz(version)[:-12])


def test_a_newer_spz_is_refused(read):
    with pytest.raises(InputError, match="version 5"):
        read("a.spz", spz(5))


@pytest.mark.parametrize("bounded", ["xyz", "xyzrgb"])
def test_a_compressed_splat_ply(read, bounded):
    values = np.c_[XYZ, RGB / 255]
    low, high = (end.reduceat(values, [0, 256]) for end in (np.minimum, np.maximum))
    low[:, len(bounded) :], high[:, len(bounded) :] = 0, 1
    chunk = np.arange(COUNT) // 256
    shares = (values - low[chunk]) / (high - low)[chunk]
    steps = np.rint(shares * [2047, 1023, 2047, 255, 255, 255]).astype(int)
    places, colours = steps[:, :3] @ [1 << 21, 1 << 11, 1], steps[:, 3:] @ [1 << 24, 1 << 16, 256]
    header = ["ply", "format binary_little_endian 1.0", "element chunk 2"]
    header += [f"property float {end}_{name}" for end in ("min", "max") for name in bounded]
    header += [f"element vertex {COUNT}"]
    header += [f"property uint packed_{n}" for n in ("position", "rotation", "scale", "color")]
    header += [f"element sh {COUNT}", "property uchar f_rest_0", "end_header\n"]
    bounds = np.c_[low[:, : len(bounded)], high[:, : len(bounded)]].astype("<f4")
    rows = np.c_[places, np.zeros((COUNT, 2), int), colours + ALPHA].astype("<u4")
    content = "\n".join(header).encode() + bounds.tobytes() + rows.tobytes() + bytes(COUNT)
    assert_splats(read("a.compressed.ply", content), 2.1e-3, 1)


SOUP = trimesh.Trimesh(XYZ, np.arange(COUNT).reshape(-1, 3), process=False)
BINARY, TEXT = SOUP.export(file_type="stl"), SOUP.export(file_type="stl_ascii")


@pytest.mark.parametrize(
    "content",
    [
        BINARY,
        b"solid room".ljust(80) + BINARY[80:] + b"\n",
        TEXT,
        TEXT.upper().replace("\n", "\r\n").replace(".", ","),
        TEXT.replace("endfacet\n", "endfacet\nendsolid a\nsolid vertex tower\n"),
    ],
    ids=["binary", "binary solid", "text", "windows", "several solids"],
)
def test_stl(read, content):
    scan = read("a.stl", content)
    assert np.allclose(scan.xyz[scan.faces], SOUP.triangles, atol=1e-5) and scan.rgb is None
    with pytest.raises(InputError, match="cut off"):
        read("a.stl", content[: len(content) // 2 + 40])


@pytest.mark.parametrize(
    ("header", "red", "blue"),
    [
        (b"VisCAM", 0xFC00, 0x801F),
        (b"COLOR=\0\0\xff\xff", 0x001F, 0x8000),
        (b"COLOR=\x7f\x7f\x7f MATERIAL=", 0x801F, 0xFC00),
    ],
    ids=["viscam", "materialise", "meshlab"],
)
def test_stl_colours(read, header, red, blue):
    content = header.ljust(80) + struct.pack("<I", 2) + BINARY[84:132] + struct.pack("<H", red)
    content += BINARY[134:182] + struct.pack("<H", blue)
    assert read("a.stl", content).rgb.tolist() == [[255, 0, 0]] * 3 + [[0, 0, 255]] * 3


POLYGONS = "3 0 1 2\n\n4 3 4 5 6 # a quad\n"
ONES = np.ones((COUNT, 1))


@pytest.mark.parametrize(
    ("keyword", "columns"),
    [
        ("COFF\n", (XYZ, RGB, 255 * ONES)),
        ("# a room\nCOFF", (XYZ, RGB / 255, ONES)),
        ("CNOFF ", (XYZ, -XYZ, RGB, ONES)),
        ("NCOFF\n", (XYZ, RGB, ONES, -XYZ)),
        ("STC4OFF\n", (2 * XYZ, 2 * ONES, RGB, ONES, ONES, ONES)),
    ],
)
def test_off(read, keyword, columns):
    content = f"{keyword}{COUNT} 2 0\n{lines(*columns)}{POLYGONS}"
    assert_same(scan := read("a.off", content))
    assert scan.faces.tolist() == [[0, 1, 2], [3, 4, 5], [3, 5, 6]]
    for end in (-12, -22):
        with pytest.raises(InputError, match="cut off"):
            read("a.off", content[:end])


def test_an_off_without_a_keyword_keeps_the_colours_of_its_faces(read):
    scan = read("a.off", "4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2 1.0 0 0\n3 0 2 3 0 0 1.0 1\n")
    filled = fill_faces(scan, 0.1)
    below = filled.xyz[4:, [0]] > filled.xyz[4:, [1]]
    assert len(below) > 90 and (filled.rgb[4:] == np.where(below, [255, 0, 0], [0, 0, 255])).all()


IDS = _random.permutation(5 * COUNT)[:COUNT]
POINTS = [(n, *p, *c, 0.7, *range(2 * (n % 4))) for n, p, c in zip(IDS, XYZ, RGB, strict=True)]
POINTS_TEXT = "".join(" ".join(map(str, point)) + "\n" for point in POINTS)
POINTS_HEADER = "# POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
POINTS_BINARY = struct.pack("<Q", COUNT) + b"".join(
    struct.pack(f"<Q3d3BdQ{len(p) - 8}I", *p[:8], len(p) // 2 - 4, *p[8:]) for p in POINTS
)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [("txt", POINTS_HEADER + POINTS_TEXT), ("txt", POINTS_TEXT), ("bin", POINTS_BINARY)],
    ids=["text", "no header", "binary"],
)
def test_colmaps_points_in_a_file_or_a_folder(read, tmp_path, suffix, content):
    (tmp_path / "sparse" / "0").mkdir(parents=True)
    assert_same(scan := read(f"sparse/0/points3D.{suffix}", content))
    assert np.array_equal(scan.fields["id"], IDS)
    for folder in ("", "sparse", "sparse/0"):
        assert_same(read_scan(tmp_path / folder))


def test_cut_off_colmap_points_are_refused(read):
    with pytest.raises(InputError, match="cut off"):
        read("points3D.bin", POINTS_BINARY[:-3])


def test_ids_with_gaps_are_no_coordinate(read):
    assert_same(read("a.txt", lines(IDS, XYZ, RGB)))
    grid = np.c_[np.arange(COUNT) // 2, XYZ[:, 1:]]
    assert np.array_equal(read("a.txt", lines(grid, XYZ[:, 0])).xyz, grid)


@pytest.mark.parametrize(
    "names", ["lon,lat,alt", "Latitude (deg),Longitude (deg),z", "gps_lng,gps_lat,h"]
)
def test_columns_in_degrees_are_refused(read, names):
    body = lines(XYZ).replace(" ", ",")
    with pytest.raises(InputError, match="degrees"):
        read("a.csv", f"{names}\n{body}")
    both = lines(XYZ, XYZ[:, :2], RGB).replace(" ", ",")
    assert_same(read("a.csv", f"x,y,z,lon,lat,r,g,b\n{both}"))


BITS = (RGB @ np.array([1 << 16, 1 << 8, 1]) + (255 << 24)).astype("<u4")
SINGLE = XYZ.astype("<f4")
PADDED = "FIELDS x y z _ rgb _\nSIZE 4 4 4 1 4 1\nTYPE F F F U U U\nCOUNT 1 1 1 4 1 0\n"
PLANAR = SINGLE.T.tobytes() + BITS.tobytes()
SQUEEZED = lzf.compress(PLANAR, 2 * len(PLANAR))


@pytest.mark.parametrize(
    ("fields", "encoding", "body"),
    [
        (
            "FIELDS x y z rgb i\nSIZE 4 4 4 4 1\nTYPE f f f u u\n",
            "ascii",
            lines(XYZ, BITS, ONES).replace("\n", ".0\n"),
        ),
        ("# old\nCOLUMNS x y z rgb\n", "ascii", lines(XYZ, BITS)),
        ("  FIELDS\tx y z rgb a:b a:b\r\n", "ASCII", lines(XYZ, BITS, ONES, ONES)),
        (PADDED, "ascii", lines(XYZ, np.zeros((COUNT, 4)), BITS)),
        (PADDED.lower(), "binary", packed(SINGLE, np.zeros((COUNT, 4), "u1"), BITS)),
        (PADDED, "binary_compressed", struct.pack("<2I", len(SQUEEZED), len(PLANAR)) + SQUEEZED),
    ],
    ids=["lower case", "only columns", "odd names", "padded text", "padded", "compressed"],
)
def test_pcd_is_read_as_leniently_as_pcl_does(read, fields, encoding, body):
    body = body.encode() if isinstance(body, str) else body
    for count in (f"POINTS {COUNT}", f"WIDTH {COUNT}\nHEIGHT 1"):
        assert_same(scan := read("a.pcd", f"{fields}{count}\nDATA {encoding}\n".encode() + body))
        assert scan.fields.keys() <= {"i", "a_b"}
