"""Camera images stored as files."""

from pathlib import Path

import numpy as np

from gyronet_ros.recordings.base import Frame


def read_frame(path: Path, topic: str, stamp: int, frame_id: str) -> Frame:
    from PIL import Image  # Only replay needs it.

    with Image.open(path) as image:
        if image.mode.startswith("I"):
            encoding, pixels = "mono16", np.asarray(image).astype("<u2")
        elif image.mode == "L":
            encoding, pixels = "mono8", np.asarray(image)
        else:
            encoding, pixels = "rgb8", np.asarray(image.convert("RGB"))
    height, width = pixels.shape[:2]
    step = pixels.nbytes // height
    return Frame(topic, stamp, frame_id, height, width, encoding, 0, step, pixels.tobytes())
