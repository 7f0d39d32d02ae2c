"""JSON, and JSON Lines."""

import json
import re
from typing import Any

from pruneground.base.errors import InputError

_GAP = re.compile(r"\s*")


def parse_json(text: str) -> Any:
    """Return a text's value, or a list of them if several follow each other."""
    decoder, values, end = json.JSONDecoder(), [], 0
    try:
        while (gap := _GAP.match(text, end)) and gap.end() < len(text):
            value, end = decoder.raw_decode(text, gap.end())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON ({error})") from error
    return values[0] if len(values) == 1 else values
