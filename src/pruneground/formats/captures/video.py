"""Take frames out of an MP4."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

from pruneground.base.errors import InputError, needing
from pruneground.formats.reading import decoding

_SHORT_BY = 2  # frames that a recording may lose as it stops


def video_frames(content: bytes, numbers: Iterable[int]) -> Iterator[NDArray[Any]]:
    """Yield the frames with these rising numbers, as RGB."""
    with needing("video", "reading a capture's video"):
        import av

    # An edit list may hide the first frames, which would shift the numbers of all the others.
    options = {"ignore_editlist": "1"}
    with decoding("an MP4 video"), av.open(io.BytesIO(content), "r", "mp4", options) as file:
        file.streams.video[0].codec_context.thread_type = "AUTO"
        decoded = enumerate(file.decode(video=0))
        reached, frame = next(decoded)
        for number in numbers:
            while reached < number and (following := next(decoded, None)):
                reached, frame = following
            if number > reached + _SHORT_BY:
                raise InputError(f"the video is cut off after {reached + 1} frames")
            yield frame.to_ndarray(format="rgb24")
