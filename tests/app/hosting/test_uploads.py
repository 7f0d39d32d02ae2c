import io
from contextlib import closing

from filelock import FileLock

from pruneground.app.hosting.uploads import Upload, Uploads


def test_nothing_of_a_deleted_scene_remains(room_file, objects_file, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("PRUNEGROUND_CACHE", str(home / "cache"))
    files = {"path": room_file, "objects": objects_file}
    with closing(Uploads(home / "store", 10**9, {})) as uploads:
        named = {key: Upload(p.name, io.BytesIO(p.read_bytes())) for key, p in files.items()}
        identifier = uploads.add(named, [], {})
        assert uploads.scene(identifier).ground("the couch").found
        assert [*(home / "store" / identifier).glob("cache/scan-*")]
        uploads.delete(identifier)
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_a_killed_upload_is_removed_but_not_one_under_way(tmp_path):
    killed, busy, stored, foreign = (tmp_path / n for n in ("a" * 24, "b" * 24, "c" * 24, "mine"))
    for folder in (killed, busy, stored, foreign):
        (folder / "files").mkdir(parents=True)
        (folder / "files" / "room.ply").write_bytes(b"ply")
    (stored / "scene.json").write_text("damaged, but the user's")
    with FileLock(busy / "busy.lock"):
        Uploads(tmp_path, 10**9, {}).close()
    assert sorted(tmp_path.iterdir()) == [busy, stored, foreign]
