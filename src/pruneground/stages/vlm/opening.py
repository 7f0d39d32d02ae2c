"""From a model's name to something that can be asked."""

from pruneground.base.caching import Cache
from pruneground.base.errors import InputError, needing
from pruneground.stages.vlm import Vlm
from pruneground.stages.vlm.remembering import Remembering


def open_vlm(model: str | Vlm, url: str | None = None, *, cache: Cache | None = None) -> Vlm:
    """Return the model on the server at `url`, or else one that runs in this process."""
    if not isinstance(model, str):
        return model
    if not model.strip():
        raise InputError("the VLM's name is empty")
    with needing(*(("vlm", "a local VLM") if url is None else ("vlm-client", "a VLM server"))):
        if url is None:
            from pruneground.stages.vlm.local import LocalVlm
        else:
            from pruneground.stages.vlm.server import ServedVlm
        vlm = LocalVlm.named(model) if url is None else ServedVlm(model, url)
    return Remembering(vlm, vlm.version, cache) if cache else vlm
