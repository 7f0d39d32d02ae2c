import asyncio
import base64
import io
import os
import sys

import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from pruneground.app.mcp_server import sendable

SENTENCE = "the chair closest to the window"


def test_a_round_trip_with_the_sdks_client(room_file, scene, objects_file, tmp_path_factory):
    allowed = tmp_path_factory.mktemp("allowed")
    (allowed / "room.ply").write_bytes(room_file.read_bytes())
    (allowed / "link.json").symlink_to(objects_file)
    arguments = ["-m", "pruneground", "mcp", str(allowed)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def talk():
        async with Client(server) as client:
            call = client.call_tool
            assert len((await client.list_tools()).tools) == 10
            (path,) = (await call("list_scans")).structured_content["result"]
            opened = (await call("open_scan", {"path": path})).structured_content
            asked = {"scene": opened["id"], "sentence": SENTENCE}
            assert (await call("ground", asked)).structured_content == scene.ground(
                SENTENCE
            ).to_dict()
            listing = await call("list_objects", {"scene": opened["id"], "limit": 3})
            assert listing.structured_content["total"] == opened["objects"] == len(scene.objects)
            assert len(listing.structured_content["objects"]) == 3
            (image,) = (await call("get_picture", asked)).content
            assert base64.b64decode(image.data).startswith(b"\x89PNG")

            for name in (str(objects_file), os.path.relpath(objects_file, allowed), "link.json"):
                for given in ({"path": name}, {"path": "room.ply", "objects": name}):
                    refused = await call("open_scan", given)
                    assert refused.is_error and "is not in" in refused.content[0].text
            refused = await call("ground", asked | {"scene": "other"})
            assert refused.is_error and "open its scan first" in refused.content[0].text

    asyncio.run(talk())


@pytest.mark.parametrize(
    ("grain", "kind", "width"), [(1, "png", 1440), (16, "jpeg", 1440), (256, "jpeg", 720)]
)
def test_any_picture_fits_a_clients_limit(grain, kind, width):
    noise = np.random.default_rng(0).integers(grain, size=(960, 1440, 3), dtype=np.uint8)
    content = sendable(Image.fromarray(noise)).to_image_content()
    assert len(content.model_dump_json()) < 1_000_000 and content.mime_type == f"image/{kind}"
    picture = Image.open(io.BytesIO(base64.b64decode(content.data)))
    assert (picture.format, picture.width) == (kind.upper(), width)
