"""Lists of aids, as parameters and launch arguments give them."""

import re
from pathlib import Path


def listed(text: str) -> list[str]:
    """Names between commas or semicolons, also in a launch argument that looks like a list."""
    return [name for each in re.split("[,;]", text) if (name := each.strip("[]'\" "))]


def replayed_topics(text: str) -> list[str]:
    """Those on which `replay_node` plays the aids: a file gets one by its place in the list."""
    return [
        f"aid_{index}" if Path(name).expanduser().is_file() else name
        for index, name in enumerate(listed(text))
    ]
