"""Each point cloud format, written by its own library where there is one."""

import io
import struct

import laspy
import numpy as np
import pye57
import pytest
from pypcd4 import Encoding, PointCloud

from pruneground import InputError, Scan
from pruneground.app.saving import save_points
from pruneground.formats import read_scan
from pruneground.perception.cleaning import cleaned

_random = np.random.default_rng(0)
XYZ = (_random.random((420, 3)) * [6, 4, 2.5] - [3, 1, 0]).round(3)
RGB = (_random.integers(0, 200, (420, 1)) + _random.integers(0, 50, (420, 3))).astype(np.uint8)
NORMALS = (XYZ / np.linalg.norm(XYZ, axis=1, keepdims=True)).round(4)
INTENSITY = _random.integers(0, 255, (420, 1))
SURVEY = np.array([500_000.0, 5_400_000, 300])


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_scan(tmp_path / name)

    return write_and_read


def assert_same(scan, xyz=XYZ, rgb=RGB):
    assert np.allclose(scan.xyz, xyz, rtol=0, atol=1e-4)
    assert scan.rgb is None if rgb is None else np.array_equal(scan.rgb, rgb)


def table(*columns, separator=" ", cell="{:.10g}"):
    return "".join(separator.join(map(cell.format, row)) + "\n" for row in np.hstack(columns))


PLAIN, CSV = table(XYZ, RGB), table(XYZ, RGB, separator=",")
COUNTED = np.arange(420)[:, None]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "# exported\n\n" + PLAIN.replace(" ", "\t ").replace("\n", " \r\n") + "\n\n\x1a",
        "//X,Y,Z,R,G,B\n420\n" + CSV,
        "Kitchen, 2 May 2024,,,,\n,,,,,\nX (m),Y (m),Z (m),Red,Green,Blue\n" + CSV + ",,,,,\n",
        "x [m] y [m] z [m] r g b\n" + PLAIN,
        "x;y;z;r;g;b\n" + table(XYZ, RGB, separator=";").replace(".", ","),
        PLAIN.replace(".", ","),
        CSV.replace(",", ", ").replace("\n", ",\n"),
        table(XYZ, RGB, separator=",", cell='"{:g}"').replace(".", ","),
        PLAIN.replace("-", "\N{MINUS SIGN}").replace("\n", "\r"),
        ("x\ty\tz\tr\tg\tb\n" + PLAIN.replace(" ", "\t")).encode("utf-16"),
        CSV.encode("utf-8-sig"),
        "blue,green,red,z,y,x,name\n"
        + table(RGB[:, ::-1], XYZ[:, ::-1], separator=",").replace("\n", ",a wall\n"),
        ",0,1,2,3,4,5\n" + table(COUNTED, XYZ, RGB, separator=","),
        ",x,y,z,r,g,b\n" + table(COUNTED, XYZ, RGB, separator=","),
        "400\n"
        + table(XYZ[:400], INTENSITY[:400], RGB[:400])
        + "20\n"
        + table(XYZ[400:], INTENSITY[400:], RGB[400:]),
        table(XYZ, RGB, INTENSITY),
        table(XYZ, RGB / 255, NORMALS),
        table(XYZ, NORMALS, RGB * 257.0),
    ],
    ids=lambda content: ascii(content[:24]),
)
def test_each_way_of_saving_text_gives_the_same_points(read, content):
    assert_same(read("scan.TXT", content))


def test_normals_and_intensity_are_not_colour_and_are_exported(read, tmp_path):
    assert_same(read("a.xyz", table(XYZ, INTENSITY)), rgb=None)
    assert_same(scan := read("b.xyz", table(XYZ + SURVEY, np.abs(NORMALS))), XYZ + SURVEY, None)
    save_points(scan, tmp_path / "out.ply")
    assert_same(exported := read_scan(tmp_path / "out.ply"), XYZ + SURVEY, None)
    assert np.array_equal(exported.fields["ny"], np.abs(NORMALS[:, 1]))


def test_empty_cells_are_missing_values(read):
    scan = read("scan.csv", "x,y,z,note\n1,2,3,4\n,,,7\n4,5,6,\n")
    assert np.array_equal(scan.xyz, [[1, 2, 3], [np.nan] * 3, [4, 5, 6]], equal_nan=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("421\n" + PLAIN, "promises 421"),
        (PLAIN + "1.5 2.5", "line 421"),
        (PLAIN + "1 2 three 4 5 6\n" + PLAIN, "line 421.*three"),
        ("x,y,z\n" + table(XYZ, separator=",", cell="{:.3f}").replace(".", ","), "decimals"),
        ("1 2\n3 4\n", "x, y and z"),
        ("x y z r g b\nn/a 2 3 4 5 6\n" + PLAIN, "line 2"),
        ('"1,234.5",2,3,4\n' * 5, "thousands"),
        ("1.234,5;2;3;4\n" * 5, "thousands"),
        ("1 234,5\t2\t3\t4\n" * 5, "thousands"),
    ],
    ids=lambda content: content[-12:],
)
def test_bad_text_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read("scan.pts", content)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        saved(np.save, np.c_[XYZ, RGB]),
        saved(np.save, np.c_[XYZ, RGB / 255].T.astype(">f4")),
        saved(np.save, np.c_[XYZ, RGB].reshape(20, 21, 6)),
        saved(np.save, np.rec.fromarrays([*XYZ.T, *RGB.T], names="x,y,z,red,green,blue")),
        saved(np.savez, np.c_[XYZ, RGB]),
        saved(np.savez_compressed, colors=RGB / 255, normals=NORMALS, Points=XYZ),
    ],
    ids=range(6),
)
def test_numpy_files(read, content):
    assert_same(read("scan.npz", content))


def test_a_pickle_is_never_loaded(read):
    with pytest.raises(InputError, match="pickled"):
        read("scan.npy", saved(np.save, np.array({"xyz": XYZ})))


@pytest.mark.parametrize("extra", [(), (INTENSITY / 255,), (RGB,), (RGB / 255,), (RGB, NORMALS)])
def test_a_bin_shows_its_own_width(read, extra):
    scan = read("scan.bin", np.hstack([XYZ, *extra]).astype("<f4").tobytes())
    assert_same(scan, rgb=RGB if extra and extra[0].shape[1] == 3 else None)


def test_a_bin_of_doubles_is_refused(read):
    with pytest.raises(InputError, match="float32"):
        read("scan.bin", XYZ.tobytes())


def pcd(encoding, xyz=XYZ, height=1):
    cloud = PointCloud.from_xyzrgb_points(np.c_[xyz, PointCloud.encode_rgb(RGB)].astype("f4"))
    cloud.metadata = cloud.metadata.derive(width=420 // height, height=height)
    cloud.save(file := io.BytesIO(), encoding)
    return file.getvalue()


@pytest.mark.parametrize("encoding", [Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_pcd(read, encoding):
    assert_same(read("scan.pcd", pcd(encoding)))
    holed = np.where(COUNTED % 2, XYZ, np.nan)
    scan = read("scan.pcd", pcd(encoding, holed, 20))
    assert scan.declared.is_one_view and np.array_equal(cleaned(scan)[0].rgb, RGB[1::2])
    with pytest.raises(InputError, match="cut off"):
        read("scan.pcd", pcd(encoding)[:-40])


@pytest.mark.parametrize("kind", ["U", "F as bits", "F as a number"])
def test_a_text_pcd_may_pack_its_colour_in_three_ways(read, kind):
    packed = RGB.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    column = packed.view(np.float32) if kind == "F as bits" else packed
    header = (
        f"VERSION .5\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind[0]}\nWIDTH 420\nHEIGHT 1\n"
    )
    body = table(XYZ, column[:, None], separator="  ")
    assert_same(read("scan.pcd", header + "POINTS 420\nDATA ascii\n" + body))


def las(depth, compressed):
    file = laspy.create(point_format=2)
    file.header.offsets, file.header.scales = SURVEY, np.full(3, 0.001)
    file.x, file.y, file.z = (XYZ + SURVEY).T
    file.red, file.green, file.blue = RGB.T.astype(np.uint16) * depth
    file.intensity = INTENSITY[:, 0]
    file.write(content := io.BytesIO(), do_compress=compressed)
    return content.getvalue()


@pytest.mark.parametrize(("depth", "compressed"), [(1, False), (257, True)])
def test_las_keeps_its_centimetres_and_may_not_promise_more(read, depth, compressed):
    content = las(depth, compressed)
    assert_same(scan := read("scan.laz", content), XYZ + SURVEY)
    assert np.array_equal(scan.fields["intensity"], INTENSITY[:, 0])
    for count in (150_000_000, 4_000_000_000):
        with pytest.raises(InputError, match=r"cut off|more than"):
            read("scan.laz", content[:107] + struct.pack("<I", count) + content[111:])


def test_the_scans_of_an_e57_are_posed(tmp_path):
    path, half_turn = tmp_path / "scan.e57", np.array([0.0, 0, 0, 1])
    with pye57.E57(str(path), "w") as file:
        for rows, turn, flip in ((slice(200), np.eye(4)[0], 1), (slice(200, 420), half_turn, -1)):
            columns = dict(
                zip(
                    ("cartesianX", "cartesianY", "cartesianZ"),
                    (XYZ[rows] * [flip, flip, 1]).T.copy(),
                    strict=True,
                )
            )
            columns |= zip(("colorRed", "colorGreen", "colorBlue"), RGB[rows].T.copy(), strict=True)
            file.write_scan_raw(columns, rotation=turn, translation=SURVEY)
    assert_same(read_scan(path), XYZ + SURVEY)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="cut off"):
        read_scan(path)
    assert path.exists()


def test_splats_get_their_colours_and_lose_the_faint_ones(tmp_path):
    fields = {f"f_dc_{n}": (RGB[:, n] / 255 - 0.5) / 0.2820948 for n in range(3)}
    fields["opacity"] = np.where(COUNTED[:, 0] < 20, -5.0, 2)
    save_points(Scan(XYZ, fields=fields), tmp_path / "splat.ply")
    assert_same(scan := read_scan(tmp_path / "splat.ply"))
    assert_same(cleaned(scan)[0], XYZ[20:], RGB[20:])
