import csv
import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pruneground import InputError, Scan
from pruneground.formats import summarise
from pruneground.formats.ply import parse_ply, write_ply

HEADER = """ply
format ascii 1.0
element vertex 4
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face 2
property list uchar int vertex_indices
end_header
"""
TEXT = HEADER + "0 0 0 255 0 0\n1 0 0 0 255 0\n1 1 0 0 0 255\n0 1 0.5 0 0 0\n3 0 1 2\n3 0 2 3\n"
SQUARE = Scan.from_arrays(
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.5]],
    [[255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0]],
    [[0, 1, 2], [0, 2, 3]],
)


def written(scan):
    file = io.BytesIO()
    write_ply(scan, file)
    return file.getvalue()


def big_endian():
    header = HEADER.replace("ascii", "binary_big_endian").encode()
    points = (struct.pack(">3f3B", *p, *c) for p, c in zip(SQUARE.xyz, SQUARE.rgb, strict=True))
    return header + b"".join(points) + b"".join(struct.pack(">B3i", 3, *f) for f in SQUARE.faces)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.encode(), id="text"),
        pytest.param(written(SQUARE), id="binary"),
        pytest.param(written(SQUARE) + b"\n", id="trailing newline"),
        pytest.param(TEXT.replace("0.5", "0,5").encode(), id="decimal comma"),
        pytest.param(big_endian(), id="big-endian"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-8-sig"), id="windows"),
        pytest.param(TEXT.replace("\n", "\n\n").encode(), id="empty rows"),
        pytest.param(TEXT.replace(" ", "\t").encode(), id="tabs"),
        pytest.param(TEXT.upper().encode(), id="capitals"),
        pytest.param(TEXT.replace("ply\n", "ply\ncomment café\n").encode("latin-1"), id="comment"),
        pytest.param(
            TEXT.replace("uchar red", "uchar diffuse_red")
            .replace("uchar green", "uchar diffuse_green")
            .replace("uchar blue", "uchar diffuse_blue")
            .encode(),
            id="diffuse",
        ),
        pytest.param(
            TEXT.replace("y uchar", "y float").replace("255", "1.0").encode(), id="float colours"
        ),
        pytest.param(
            TEXT.replace("face 2", "face 1").replace("3 0 1 2\n3 0 2 3", "4 0 1 2 3").encode(),
            id="quad",
        ),
    ],
)
def test_each_way_of_saving_gives_the_same_scan(content):
    scan = parse_ply(content)
    assert scan.xyz.tolist() == SQUARE.xyz.tolist()
    assert scan.rgb.tolist() == SQUARE.rgb.tolist()
    assert scan.faces.tolist() == SQUARE.faces.tolist()


@pytest.mark.parametrize(
    "content", [TEXT.rstrip().encode(), written(SQUARE)], ids=["text", "binary"]
)
def test_a_file_cut_off_anywhere_is_refused(content):
    for length in range(len(content)):
        with pytest.raises(InputError):
            parse_ply(content[:length])


def test_binary_polygons_may_differ_in_size():
    polygons = [[0, 1, 2], [0, 1, 2, 3], [1, 2, 3], [1, 2, 3]]
    content = big_endian().replace(b"face 2", b"face 4")[:-26]
    content += b"".join(struct.pack(f">B{len(p)}i", len(p), *p) for p in polygons)
    assert (
        sorted(parse_ply(content).faces.tolist()) == [[0, 1, 2]] * 2 + [[0, 2, 3]] + [[1, 2, 3]] * 2
    )


@given(st.data())
def test_a_damaged_file_gives_a_scan_or_a_message(data):
    content = bytearray(data.draw(st.sampled_from([TEXT.encode(), written(SQUARE)])))
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert len(parse_ply(bytes(content))) <= 4
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(("count", "message"), [(40_000_000, "cut off"), (10**12, "more than")])
def test_a_header_that_promises_too_much_is_refused(count, message):
    with pytest.raises(InputError, match=message):
        parse_ply(TEXT.replace("vertex 4", f"vertex {count}").encode())


def test_survey_coordinates_keep_their_precision():
    xyz = SQUARE.xyz + np.array([500_000.123, 5_600_000.456, 300])
    assert np.array_equal(parse_ply(written(Scan(xyz))).xyz, xyz)


def test_public_sample_files_match_their_counts_and_bounds(shared_data):
    with (shared_data / "formats" / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        summary = summarise(shared_data / "formats" / row["file"])
        assert (summary["points"], summary["has_colour"]) == (
            int(row["count"]),
            row["has_colour"] == "1",
        )
        for end in ("min", "max"):
            assert np.allclose(summary[end], [float(row[f"{end}_{a}"]) for a in "xyz"], 1e-9, 1e-4)
