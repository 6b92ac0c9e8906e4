"""The displacement part of a model, opened without torch; or a TorchScript file from TLIO."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.errors import ModelError
from gyronet_ros.model_store import MAX_FILE_BYTES, ModelPart, model_folder, open_part
from gyronet_ros.odometry import net2, novelty
from gyronet_ros.odometry.linear_path import empty_linear_path
from gyronet_ros.odometry.net2 import Net2
from gyronet_ros.odometry.novelty import Familiarity
from gyronet_ros.odometry.windows import BODY_FRAME, GRAVITY_FRAME, WindowSpec

PART = "displacement"
TLIO_PARAMETERS = "parameters.json"
MIN_SIGMA = 0.01  # m


@dataclass(frozen=True)
class DisplacementModel:
    spec: WindowSpec
    net1: dict[str, np.ndarray]  # Empty for a file from TLIO.
    net2: Net2 = field(default_factory=Net2.untrained)
    sigma_scale: np.ndarray = field(default_factory=lambda: np.ones(3))
    sigma_floor: float = MIN_SIGMA  # m
    familiarity: Familiarity | None = None
    part: ModelPart | None = None  # None until it is stored.
    tlio_file: Path | None = None

    def sigma(self, log_sigma: np.ndarray) -> np.ndarray:
        """Calibrated, in m, along the axes of the network's frame."""
        spread = np.exp(2 * np.minimum(log_sigma, 5.0)) + self.sigma_floor**2
        return np.asarray(self.sigma_scale * np.sqrt(spread))

    def card_entries(self) -> dict[str, Any]:
        """With `weights`, what `load_displacement_model` reads back."""
        assert self.familiarity
        return {
            "input_frame": self.spec.frame,
            "rate_hz": self.spec.rate,
            "window_s": self.spec.window,
            "past_s": self.spec.past,
            "usual_up": self.spec.usual_up.tolist(),
            "sigma_scale": self.sigma_scale.tolist(),
            "sigma_floor_m": self.sigma_floor,
            "familiar_radius": self.familiarity.radius,
        }

    def weights(self) -> dict[str, np.ndarray]:
        assert self.familiarity
        return {
            **{f"net1.{name}": array for name, array in self.net1.items()},
            **{f"net2.{name}": array for name, array in self.net2.weights.items()},
            "prototypes": self.familiarity.prototypes.astype(np.float32),
        }


def is_from_tlio(model: str) -> bool:
    path = model_folder(model, PART)
    return path.is_file() or (path / TLIO_PARAMETERS).is_file()


def load_displacement_model(model: str) -> DisplacementModel:
    if is_from_tlio(model):
        return _load_tlio(model_folder(model, PART))
    part = open_part(model, PART)
    weights = part.weights()
    first, second = (
        {name.removeprefix(net): array for name, array in weights.items() if name.startswith(net)}
        for net in ("net1.", "net2.")
    )
    prototypes = weights.get("prototypes", np.zeros(0))
    shapes = {name: array.shape for name, array in second.items()}
    if shapes != net2.SHAPES or prototypes.shape[1:] != (novelty.FEATURES,) or not first:
        raise ModelError(f"the model is damaged: {part.folder} lacks NET1's or NET2's weights")
    frame = part.card.get("input_frame")
    if frame not in (GRAVITY_FRAME, BODY_FRAME):
        raise ModelError(
            f"the model is damaged: the card in {part.folder} has no valid input_frame"
        )
    timing = (part.number(name, 0.0, 1e4) for name in ("rate_hz", "window_s", "past_s"))
    spec = _checked_spec(part.folder, frame, *timing, part.numbers("usual_up", (3,), -1.0, 1.0))
    if part.card["format_version"] == 1 and "linear_offset" in first:  # One mounting, no arm.
        first["linear_offsets"] = first.pop("linear_offset")[None]
        first = empty_linear_path(spec.rows, spec.channels) | first
    return DisplacementModel(
        spec,
        first,
        Net2(second),
        part.numbers("sigma_scale", (3,), 1e-3, 1e3),
        part.number("sigma_floor_m", 1e-3, 10.0),
        Familiarity(prototypes.astype(np.float64), part.number("familiar_radius", 1e-3, 1e3)),
        part,
    )


def _load_tlio(path: Path) -> DisplacementModel:
    folder = path.parent if path.is_file() else path
    files = [path] if path.is_file() else sorted(folder.glob("*.pt"))
    files = [file for file in files if "checkpoint" not in file.name] or files
    if len(files) != 1:
        names = ", ".join(file.name for file in files) or "none"
        raise ModelError(f"name TLIO's TorchScript file in {folder}; its .pt files are: {names}")
    if files[0].stat().st_size > MAX_FILE_BYTES:
        raise ModelError(f"{files[0]} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        parameters = json.loads((folder / TLIO_PARAMETERS).read_text(encoding="utf-8-sig"))
        rate, window, past = (
            float(parameters[name]) for name in ("imu_freq", "window_time", "past_time")
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(
            f"{path} is no model folder, and as a file from TLIO it needs a {TLIO_PARAMETERS} "
            f"beside it with imu_freq, window_time and past_time: {error}"
        ) from error
    spec = _checked_spec(folder, GRAVITY_FRAME, rate, window, past, np.array([0.0, 0.0, 1.0]))
    return DisplacementModel(spec, {}, tlio_file=files[0])


def _checked_spec(folder: Path, frame: str, *values: Any) -> WindowSpec:
    spec = WindowSpec(frame, *values)
    if problem := spec.problem:
        raise ModelError(f"the model in {folder} can't run: {problem}")
    return spec
