"""A model's displacement part, to and from its card."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.displacement import net2, novelty
from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.windows import FRAMES, GRAVITY_FRAME, WindowSpec
from gyronet_ros.errors import ModelError
from gyronet_ros.models import tlio
from gyronet_ros.models.backends import BackendSettings
from gyronet_ros.models.migrations import migrated_net1
from gyronet_ros.models.store import DISPLACEMENT, TORCHSCRIPT, model_folder, open_part


def displacement_card(model: DisplacementModel) -> dict[str, Any]:
    """With `displacement_weights`, what `load_displacement_model` reads back."""
    assert model.familiarity
    return {
        "input_frame": model.spec.frame,
        "rate_hz": model.spec.rate,
        "window_s": model.spec.window,
        "past_s": model.spec.past,
        "usual_up": model.spec.usual_up.tolist(),
        **({"gravity_m_s2": model.gravity} if model.gravity else {}),
        "sigma_scale": model.sigma_scale.tolist(),
        "sigma_floor_m": model.sigma_floor,
        "familiar_radius": model.familiarity.radius,
    }


def displacement_weights(model: DisplacementModel) -> dict[str, np.ndarray]:
    assert model.familiarity
    return {
        **{f"net1.{name}": array for name, array in model.net1.items()},
        **{f"net2.{name}": array for name, array in model.net2.weights.items()},
        "prototypes": model.familiarity.prototypes.astype(np.float32),
    }


def load_displacement_model(name: str, backend: BackendSettings | None = None) -> DisplacementModel:
    backend, path = backend or BackendSettings(), model_folder(name, DISPLACEMENT)
    if tlio.is_export(path):
        if backend.backend == "compiled":
            raise ModelError("a file from TLIO runs only on the torchscript back end")
        file, rate, window, past = tlio.open_export(path)
        spec = WindowSpec(GRAVITY_FRAME, rate, window, past, np.array([0.0, 0.0, 1.0]))
        return _scripted(DisplacementModel(_checked(spec, path), {}), file, backend.device)
    part = open_part(name, DISPLACEMENT)
    weights = part.weights()
    first, second = (
        {key.removeprefix(net): array for key, array in weights.items() if key.startswith(net)}
        for net in ("net1.", "net2.")
    )
    prototypes = weights.get("prototypes", np.zeros(0))
    shapes = {key: array.shape for key, array in second.items()}
    if shapes != net2.SHAPES or prototypes.shape[1:] != (novelty.FEATURES,) or not first:
        raise part.damaged("it lacks NET1's or NET2's weights")
    frame = part.card.get("input_frame")
    if frame not in FRAMES:
        raise part.damaged("its card has no valid input_frame")
    rate, window, past = (part.number(key, 0.0, 1e4) for key in ("rate_hz", "window_s", "past_s"))
    up = part.numbers("usual_up", (3,), -1.0, 1.0)
    spec = _checked(WindowSpec(frame, rate, window, past, up), part.folder)
    radius = part.number("familiar_radius", 1e-3, 1e3)
    model = DisplacementModel(
        spec,
        migrated_net1(part, first, spec),
        net2.Net2(second),
        part.numbers("sigma_scale", (3,), 1e-3, 1e3),
        part.number("sigma_floor_m", 1e-3, 10.0),
        novelty.Familiarity(prototypes.astype(np.float64), radius),
        part.number("gravity_m_s2", 5.0, 15.0) if "gravity_m_s2" in part.card else None,
    )
    if backend.uses_torch:
        return _scripted(model, part.verified(TORCHSCRIPT), backend.device)
    return model


def _scripted(model: DisplacementModel, file: Path, device: str) -> DisplacementModel:
    from gyronet_ros.models.torchscript import ScriptedResNet

    return replace(model, create_backend=lambda _: ScriptedResNet(file, device))


def _checked(spec: WindowSpec, path: Path) -> WindowSpec:
    if spec.problem:
        raise ModelError(f"the model in {path} can't run: {spec.problem}")
    return spec
