"""Damage small files of each format that is parsed here. Only an `InputError` may come of it."""

import gzip
import io
import json
import struct
import tarfile
import tracemalloc
import zipfile
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from PIL import Image

from pruneground import InputError
from pruneground.formats import summarise
from pruneground.formats.reading import decoding
from pruneground.formats.rgbd import parse_intrinsics
from pruneground.formats.sentences import read_sentences
from pruneground.formats.spz import zstd
from pruneground.formats.trajectories import parse_poses

ROUNDS = 400
TOKENS = [
    *(b'nan -inf 1e999 -1 0 4294967295 99999999999999999999 , ; " / // # - . [ { null'.split()),
    *(
        b"\n",
        b"\r",
        b" ",
        b"\t",
        b"\0",
        b"\xff\xfe",
        "²٣".encode(),
        b"\xff\xff\xff\x7f",
        b"1" * 5000,
    ),
]
NUMBERS = np.arange(72, dtype="<f4").reshape(12, 6) % 7 + 0.5
PLY = (
    "ply\nformat {} 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    "property float opacity\nproperty float f_dc_0\nproperty float f_dc_1\nproperty float f_dc_2\n"
    "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
)
PCD = (
    "VERSION 0.7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 2\n"
)
BOX = {
    "id": 1,
    "label": "a",
    "center": [1, 2, 3],
    "size": "1, 1, 1",
    "rgb": {"r": 1, "g": 2, "b": 3},
}

PAINTED = (
    "ply\nformat ascii 1.0\ncomment TextureFile a.png\nelement vertex 3\nproperty float x\n"
    "property float y\nproperty float z\nelement face 1\nproperty list uchar int vertex_indices\n"
    "property list uchar float texcoord\nproperty int texnumber\nproperty uchar r\n"
    "property uchar g\nproperty uchar b\nend_header\n"
    "0 0 0\n1 0 0\n0 1 0\n3 0 1 2 6 0 0 1 0 0 1 0 1 2 3\n"
)
CHUNKED = (
    "ply\nformat ascii 1.0\nelement chunk 1\n"
    + "".join(f"property float {end}_{axis}\n" for axis in "xyz" for end in ("min", "max"))
    + "element vertex 1\nproperty uint packed_position\nproperty uint packed_color\nend_header\n"
    + "0 1 0 1 0 1 7 255\n"
)
SPZ = struct.pack("<4s2I4B", b"NGSP", 3, 2, 0, 12, 2, 0) + bytes(range(40))
AXES = struct.pack("<3I", 0xADBE0003, 4, 6)
FRAMES = [zstd.compress(bytes(size)) for size in (18, 2, 6)]
SPZ_4 = struct.pack("<4s2I4BI12x", b"NGSP", 4, 2, 0, 12, 2, 3, 44) + AXES
SPZ_4 += b"".join([*(struct.pack("<2Q", len(frame), 0) for frame in FRAMES), *FRAMES])
SPARSE = {
    "count": 1,
    "indices": {"bufferView": 0, "componentType": 5121},
    "values": {"bufferView": 0},
}
FAN = {
    "buffers": [{"uri": "data:," + "A" * 48, "byteLength": 36}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "accessors": [{"componentType": 5126, "count": 3, "type": "VEC3", "sparse": SPARSE}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 6}]}],
    "nodes": [{"mesh": 0}],
    "scenes": [{"nodes": [0]}],
}
CLOUD = b"1 2 3\n4 5 6\n"


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("in/a.xyz"), CLOUD, zipfile.ZIP_DEFLATED)


def tarred(file):
    (member := tarfile.TarInfo("in/a.xyz")).size = len(CLOUD)
    file.write(member.tobuf() + CLOUD.ljust(512, b"\0"))


def read_gzipped(path):
    """Damage to the packed bytes would only ever reach the checksum."""
    path.write_bytes(gzip.compress(path.read_bytes()))
    summarise(path)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def read_poses(path):
    with decoding("poses"):
        parse_poses(path.read_bytes())


SEEDS = {
    "a.ply": (summarise, PLY.format("ascii") + "0 1 2 3 4 5 6\n" * 3 + "3 0 1 2\n"),
    "b.ply": (
        summarise,
        PLY.format("binary_little_endian").encode() + NUMBERS.tobytes()[:84] + b"\3" + bytes(12),
    ),
    "a.csv": (
        summarise,
        'Room\nX (m);y;z;r;g;b;note\n1,5;2;3;4;5;6;"a"\n;;;;;;\n7;8,5;9;1;2;3;b\n',
    ),
    "a.pts": (summarise, "2\n1.5 2 3 0 4 5 6\n7 8 9 0 1 2 3\n3\n" + "1 1 1 0 0 0 1\n" * 3),
    "a.obj": (
        summarise,
        "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 1\nusemtl m\nf 1/1 2/1 -1/1\nf 1 2 3 1\n",
    ),
    "a.mtl": (
        lambda path: summarise(path.with_name("whole.obj")),
        "newmtl m\nKd 1 0.5 0\nmap_Kd -s 1 1 a.png\n",
    ),
    "a.pcd": (summarise, PCD + "POINTS 4\nDATA ascii\n" + "1 2 3 4\n" * 4),
    "b.pcd": (summarise, (PCD + "POINTS 4\nDATA binary\n").encode() + NUMBERS.tobytes()[:64]),
    "a.npy": (summarise, saved(np.save, NUMBERS)),
    "a.npz": (summarise, saved(np.savez_compressed, xyz=NUMBERS[:, :3], rgb=NUMBERS[:, 3:])),
    "a.bin": (summarise, NUMBERS.tobytes()),
    "c.ply": (summarise, PAINTED),
    "d.ply": (summarise, CHUNKED),
    "a.gltf": (summarise, json.dumps(FAN)),
    "a.stl": (summarise, "solid a\nouter loop\n" + "vertex 1 2 3\n" * 3 + "endloop\nendsolid a\n"),
    "b.stl": (summarise, b"COLOR=".ljust(80) + b"\2\0\0\0" + NUMBERS.tobytes()[:100]),
    "a.off": (summarise, "COFF\n3 2 0\n" + "1 2 3 4 5 6 7\n" * 3 + "3 0 1 2 1 0 0\n4 0 1 2 0\n"),
    "a.splat": (summarise, NUMBERS.tobytes()[:64]),
    "a.spz": (read_gzipped, SPZ + AXES),
    "b.spz": (summarise, SPZ_4),
    "points3D.txt": (summarise, "# POINT3D_ID, X, Y, Z, R, G, B, ERROR\n1 2 3 4 5 6 7 0.5 1 2\n"),
    "points3D.bin": (summarise, struct.pack("<2Q3d3BdQ2I", 1, 7, 1, 2, 3, 4, 5, 6, 0.5, 1, 8, 9)),
    "a.zip": (summarise, saved(zipped)),
    "a.tar": (summarise, saved(tarred)),
    "a.xyz.gz": (summarise, gzip.compress(CLOUD, mtime=0)),
    "a.json": (summarise, json.dumps({"frame": {"up": [0, 1, 0]}, "objects": [BOX]})),
    "b.csv": (read_sentences, 'id,query\n1,"the chair, red"\n2,the bed\n'),
    "c.csv": (read_sentences, "1;the chair\n2;the bed\n"),
    "a.jsonl": (read_sentences, '{"query": "the chair"}\n{"text": ["the bed"]}\n'),
    "camera": (
        lambda path: parse_intrinsics(path.read_bytes()),
        '{"intrinsic_matrix": [50, 0, 0, 0, 50, 0, 3, 2, 1]}',
    ),
    "poses": (read_poses, "# t x y z\n1.5 0 0 0 0 0 0 1\n2.5 1 0 0 0 0 1 0\n"),
}


def damaged(content, random):
    for _ in range(random.choice([1, 1, 2, 4])):
        start = random.randrange(len(content) + 1)
        end = start + random.choice([0, 0, 1, 1, 2, 4, 20, 10**6])
        filler = random.choice([b"", random.randbytes(1), random.choice(TOKENS), content[:start]])
        content = content[:start] + filler + content[end:]
    return content


@pytest.mark.parametrize("name", SEEDS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    (read, seed), random, path = SEEDS[name], Random(name), tmp_path / name
    (tmp_path / "whole.obj").write_text(SEEDS["a.obj"][1])
    Image.new("RGB", (2, 2)).save(tmp_path / "a.png")
    path.write_bytes(seed := seed.encode() if isinstance(seed, str) else seed)
    read(path)
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            path.write_bytes(damaged(seed, random))
            with suppress(InputError):
                read(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
