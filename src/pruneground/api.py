"""The public names. Import them from `pruneground` itself."""

from pruneground.errors import InputError, VlmError
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.language.description import Description
from pruneground.loading import load
from pruneground.perception.detector import Detector
from pruneground.prepare.prepared import PreparedScan
from pruneground.result import Match, Pruned, Result
from pruneground.scene import Scene
from pruneground.stages import Choice, Grounder, Pruner, Query, Reformulator
from pruneground.vlm import Vlm, VlmReply, VlmRequest
from pruneground.vlm.checking import VlmCheck, check_vlm

__all__ = [
    "Box",
    "Choice",
    "Description",
    "Detector",
    "Frame",
    "Grounder",
    "InputError",
    "Match",
    "PreparedScan",
    "Pruned",
    "Pruner",
    "Query",
    "Reformulator",
    "Region",
    "Result",
    "Scan",
    "Scene",
    "SceneObject",
    "Vlm",
    "VlmCheck",
    "VlmError",
    "VlmReply",
    "VlmRequest",
    "check_vlm",
    "load",
]
