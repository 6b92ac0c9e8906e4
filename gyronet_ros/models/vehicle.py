"""A model's vehicle part: what a good aid has taught of the displacements."""

import shutil
from pathlib import Path

import numpy as np

from gyronet_ros import __version__
from gyronet_ros.ekf.learner import Lesson
from gyronet_ros.ekf.network_record import NetworkRecord
from gyronet_ros.ekf.vehicle_law import ERRORS, MOMENTS, VehicleLaw
from gyronet_ros.errors import ModelError
from gyronet_ros.files import real, replacing
from gyronet_ros.models.choice import ModelChoice
from gyronet_ros.models.store import (
    VEHICLE,
    check_storable,
    has_part,
    open_part,
    store_part,
    stored_part,
)


def load_lesson(choice: ModelChoice) -> Lesson | None:
    if not choice.offers_law:
        return None
    part = open_part(choice.model, VEHICLE)
    weights = part.weights()
    if {name: array.shape for name, array in weights.items()} != {
        "moments": MOMENTS,
        "errors": ERRORS,
    }:
        raise part.damaged("its weights are not a vehicle's law")
    if any(np.linalg.eigvalsh(x)[0] < -1e-9 * np.abs(x).max() for x in weights.values()):
        raise part.damaged("its sums of squares are negative")
    record = NetworkRecord(
        part.number("network.seconds", 0.0, 1e3),
        part.numbers("network.offset_m", (3,), -1e3, 1e3),
        part.numbers("network.squares", (3,), 0.0, 1e12),
    )
    law = VehicleLaw(weights["moments"], weights["errors"])
    return Lesson(0, law, record, part.number("window_s", 0.1, 4.0))


def check_savable(folder: Path, choice: ModelChoice) -> None:
    """The law holds only beside the parts that it was learned with."""
    check_storable(folder / VEHICLE)
    used = choice.parts()
    for part, name in used.items():
        stored = stored_part(folder, part)
        if name and not has_part(name, part):
            raise ModelError("a file from TLIO can't become part of a model")
        if stored and (not name or stored.card != open_part(name, part).card):
            raise ModelError(f"{folder} holds a {part} part that isn't in use; choose another")


def save_lesson(lesson: Lesson, folder: Path, choice: ModelChoice) -> None:
    """With a copy of the parts in use, so that the folder is a whole model."""
    check_savable(folder, choice)
    _, law, record, window = lesson
    if not law.predicts_well:
        raise ModelError(
            f"nothing stored: after {law.seconds:.0f} s of motion with a good aid, no linear law "
            "predicts this vehicle well; move for longer, or use `gyronet train displacement`"
        )
    for part, name in choice.parts().items():
        if name and not stored_part(folder, part):
            with replacing(real(folder) / part) as draft:
                shutil.copytree(open_part(name, part).folder, draft, copy_function=shutil.copyfile)
                draft.chmod(0o755)  # An installation may be read-only.
    card = {
        "content": "a linear law, learned from an aid",
        "trained_with": f"gyronet_ros {__version__}",
        "window_s": window,
        "scores": {"seconds": round(law.seconds, 1), "error_m": round(law.error_variance**0.5, 3)},
        "network": {
            "seconds": record.seconds,
            "offset_m": record.offset.tolist(),
            "squares": record.squares.tolist(),
        },
    }
    store_part(folder / VEHICLE, card, {"moments": law.moments, "errors": law.errors}, None)
