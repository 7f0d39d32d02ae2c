"""Zipped and gzipped exports."""

import gzip
import io
import tarfile
import unicodedata
import zipfile

import pytest
from PIL import Image

import pruneground
from pruneground import InputError
from pruneground.formats import frames, read_scan, reading

CLOUD = b"0 0 0\n1 0 0\n0 1 0.5\n"
XYZ = [[0, 0, 0], [1, 0, 0], [0, 1, 0.5]]
OBJ = b"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0.5\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"
POINTS_3D = b"# POINT3D_ID, X, Y, Z, R, G, B, ERROR\n" + b"".join(
    b"7 %b 1 2 3 0.5\n" % line for line in CLOUD.splitlines()
)


def png(colour):
    Image.new("RGB", (2, 2), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def model(folder="", texture="maps/a.png", stored=None):
    return {
        f"{folder}a.obj": OBJ,
        f"{folder}a.mtl": f"newmtl m\nmap_Kd {texture}\n".encode(),
        stored or folder + texture: png("red"),
    }


@pytest.mark.parametrize(
    "files",
    [
        model(),
        model("My Scan/")
        | {"My Scan/": b"", "__MACOSX/My Scan/._a.obj": b"\0", ".DS_Store": b"\0"},
        model("./") | {"license.txt": b"CC0", "poses.csv": CLOUD, "other/a.png": png("blue")},
        model("room\\", "Maps\\A.PNG", "room\\maps\\a.png"),
        model("source/", "C:\\work\\a.png", "textures/a.png"),
        model("", "Büro.png", unicodedata.normalize("NFD", "Büro.png")),
    ],
    ids=["flat", "macos", "papers", "windows", "textures apart", "accent"],
)
def test_a_zipped_model_finds_its_texture_and_leaves_no_file(tmp_path, files):
    scan = read_scan(path := zipped(tmp_path / "export.ZIP", files))
    assert scan.xyz.tolist() == XYZ and (scan.rgb == [255, 0, 0]).all() and not scan.declared.notes
    assert list(tmp_path.iterdir()) == [path]


def test_a_name_in_utf8_need_not_be_marked(tmp_path):
    path = zipped(tmp_path / "a.zip", model("", "é.png", "@@.png"))
    path.write_bytes(path.read_bytes().replace(b"@@.png", "é.png".encode()))
    assert (read_scan(path).rgb == [255, 0, 0]).all()


def test_a_zipped_model_reads_nothing_beside_the_archive(tmp_path):
    (tmp_path / "b.png").write_bytes(png("red"))
    for name in ("b.png", "../b.png", str(tmp_path / "b.png")):
        scan = read_scan(zipped(tmp_path / "a.zip", model("", name, "unused.png")))
        assert scan.rgb is None and "Missing" in scan.declared.notes[0]


def test_a_changed_texture_in_an_archive_is_not_answered_from_the_cache(tmp_path):
    for channel, colour in ((0, "red"), (2, "blue")):
        (image := Image.new("RGB", (4, 4), colour)).putpixel((0, 3), 0)
        image.save(file := io.BytesIO(), "PNG")
        mapped = OBJ.replace(b"f 1/1 2/1 3/1", b"vt 1 0\nvt 0 1\nf 1/1 2/2 3/3")
        path = zipped(
            tmp_path / "a.zip", model() | {"a.obj": mapped, "maps/a.png": file.getvalue()}
        )
        assert pruneground.load(path).prepared.objects[0].rgb.argmax() == channel


@pytest.mark.parametrize(
    "files",
    [
        {"a.xyz.gz": gzip.compress(CLOUD), "notes.txt": b"a room"},
        {"points.txt": CLOUD, "README.txt": b"a room", "preview.png": png("red")},
        {f"p/sparse/{n}/{name}.txt": POINTS_3D for n in "01" for name in ("points3D", "images")},
    ],
    ids=["gzip inside", "text", "colmap"],
)
def test_the_scan_in_an_archive_is_found(tmp_path, files):
    assert read_scan(zipped(tmp_path / "a.zip", files)).xyz.tolist() == XYZ


@pytest.mark.parametrize(
    ("name", "mode"), [("a.tar.gz", "w:gz"), ("a.tgz", "w:gz"), ("a.tar", "w")]
)
def test_a_tar(tmp_path, name, mode):
    with tarfile.open(tmp_path / name, mode) as tar:
        for own, content in model("./room/").items():
            (member := tarfile.TarInfo(own)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
    assert (read_scan(tmp_path / name).rgb == [255, 0, 0]).all()


def test_a_gzipped_scan_finds_the_files_beside_it(tmp_path, monkeypatch):
    for name, content in model(texture="a.png").items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(reading, "_HELD_UNMEASURED", 30)
    for name, content in (("b.OBJ.GZ", gzip.compress(OBJ)), ("unpacked.obj.gz", OBJ)):
        (tmp_path / name).write_bytes(content)
        assert (read_scan(tmp_path / name).rgb == [255, 0, 0]).all()
    (tmp_path / "c.xyz.gz").write_bytes(gzip.compress(CLOUD))
    assert read_scan(tmp_path / "c.xyz.gz").xyz.tolist() == XYZ


def test_depth_images_make_a_capture_whatever_sparse_points_go_with_them(tmp_path, monkeypatch):
    def open_frames(folder, *_, **__):
        return [], lambda: sorted(child.name for child in folder.iterdir())

    monkeypatch.setattr(frames, "open_frames", open_frames)
    files = {"depth/0.png": png("red"), "sparse/points3D.txt": POINTS_3D, "sparse_pc.ply": b"ply"}
    path = zipped(
        tmp_path / "a.zip", {f"in/{n}": c for n, c in files.items()} | {"__MACOSX/in/._a": b""}
    )
    zipfile.Path(path).root.extractall(tmp_path)
    assert read_scan(path) == read_scan(tmp_path / "in") == ["depth", "sparse", "sparse_pc.ply"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a/hall.xyz": CLOUD, "loft.obj": OBJ},
            r"a\.zip: it holds 2 scans \(a/hall.xyz, loft.obj\)",
        ),
        ({"room.fbx": b"1"}, "no scan that can be read.*room.fbx"),
        ({"__MACOSX/._a.ply": b"1"}, "no files"),
        ({"in/a.ply": b"nothing"}, r"a\.zip.in/a\.ply: not a PLY"),
    ],
)
def test_an_unclear_archive_names_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_scan(zipped(tmp_path / "a.zip", files))


def test_an_archive_that_cannot_be_unpacked_names_the_cause(tmp_path):
    locked = bytearray(whole := zipped(tmp_path / "a.zip", {"a.xyz": CLOUD}).read_bytes())
    locked[whole.index(b"PK\1\2") + 8] |= 1
    other = zipped(tmp_path / "a.zip", {"a.xyz": CLOUD}, zipfile.ZIP_BZIP2).read_bytes()
    for name, content, message in (
        ("a.zip", whole[:-30], "cut off"),
        ("a.zip", locked, "password"),
        ("a.zip", other, "Deflate"),
        ("a.xyz.gz", gzip.compress(CLOUD)[:-9], "cut off"),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_scan(tmp_path / name)


def test_the_size_limit_holds_for_what_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 5000)
    paths = [zipped(tmp_path / "a.zip", {"a.xyz": CLOUD * 200, "b.png": bytes(3000)})]
    for name in ("a.xyz.gz", "a.spz", "a.tgz"):
        paths.append(tmp_path / name)
        paths[-1].write_bytes(gzip.compress(CLOUD * 400))
    for path in paths:
        with pytest.raises(InputError, match=r"unpacked, the \w+ is larger"):
            read_scan(path)
