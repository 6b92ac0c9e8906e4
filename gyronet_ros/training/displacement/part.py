"""`gyronet train displacement`: NET1, then NET2 and the covariance from its held-out errors."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.displacement.model import DisplacementModel
from gyronet_ros.displacement.novelty import PROTOTYPES, Familiarity, spectra
from gyronet_ros.displacement.windows import BODY_FRAME, GAIT_FRAME, GRAVITY_FRAME, WindowSpec
from gyronet_ros.errors import ModelError
from gyronet_ros.imu.samples import GRAVITY, SECOND
from gyronet_ros.models.displacement import displacement_card, displacement_weights
from gyronet_ros.models.store import DISPLACEMENT, check_storable, store_part
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.displacement.augmentation import WindowSampler
from gyronet_ros.training.displacement.errors import Errors, rms, tuned
from gyronet_ros.training.displacement.examples import Examples
from gyronet_ros.training.displacement.fit import train_resnet
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.folds import folds
from gyronet_ros.training.optimisation import (
    Run,
    checkpoint_folder,
    plain_weights,
    save_torchscript,
)

logger = logging.getLogger(__name__)


def train_displacement_part(
    recordings: Sequence[Referenced],
    settings: DisplacementTraining,
    provenance: Mapping[str, Any],
    output: Path,
    device: str = "cpu",
    validation: Sequence[Referenced] = (),
) -> dict[str, Any]:
    """Stores the part in `output` and returns its card.

    `validation` is held out in place of the folds, and joins the last training.
    """
    check_storable(output / DISPLACEMENT)
    splits = [(list(recordings), list(validation))]
    splits = splits if validation else list(folds(recordings, settings.folds))
    prepared = {
        id(recording): Examples.of(recording, SECOND // settings.rate)
        for recording in (*splits[0][0], *splits[0][1])
    }
    everything = list(prepared.values())

    def examples(chosen: Sequence[Referenced]) -> list[Examples]:
        return [prepared[id(recording)] for recording in chosen]

    frames = (GAIT_FRAME, BODY_FRAME) if settings.frame == "auto" else (settings.frame,)
    runs = (Run("", done, len(frames) + len(splits)) for done in count())
    with checkpoint_folder(output, DISPLACEMENT) as checkpoints:
        train = partial(train_resnet, settings=settings, device=device, checkpoints=checkpoints)

        def held_out_errors(spec: WindowSpec, fold: int) -> Errors:
            training, held_out = splits[fold]
            title = f"fold {fold + 1} of {len(splits)}, {spec.frame} input"
            network = train(examples(training), spec, run=next(runs)._replace(title=title))
            model = DisplacementModel(spec, plain_weights(network), gravity=GRAVITY)
            errors = Errors.of(model, held_out)
            logger.info("held-out error with %s input: %.3f m", spec.frame, rms(errors.errors))
            return errors

        timing, up = (settings.rate, settings.window, settings.past), _usual_up(everything)
        tried = [
            (spec, held_out_errors(spec, 0))
            for spec in (WindowSpec(f, *timing, up) for f in frames)
        ]
        spec, first = min(tried, key=lambda pair: rms(pair[1].errors))
        errors = Errors.joined([first, *(held_out_errors(spec, n) for n in range(1, len(splits)))])
        still, any_heading = rms(errors.truths), spec.frame == GRAVITY_FRAME
        model, always = DisplacementModel(spec, {}, gravity=GRAVITY), settings.net2 == "always"
        model, tlio, rlio = tuned(model, errors, any_heading, settings.seed, always)
        scores = {"standing still": still, "NET1": tlio, "NET1 and NET2": rlio}
        if min(tlio, rlio) < still:
            network = train(everything, spec, run=next(runs)._replace(title=Run().title))
            familiarity = _familiarity(
                examples(splits[0][0]), examples(splits[0][1]), spec, settings
            )
            model = replace(model, net1=plain_weights(network), familiarity=familiarity)
            card = {
                **provenance,
                "content": "NET1 and NET2" if model.net2.weights["output"].any() else "NET1",
                **displacement_card(model),
                "settings": settings.as_mapping(),
                "scores": {"held_out_error_m": {name: round(x, 4) for name, x in scores.items()}},
            }
            store_part(
                output / DISPLACEMENT,
                card,
                displacement_weights(model),
                partial(save_torchscript, network),
            )
            return card
    raise ModelError(
        f"nothing stored: on held-out data the network's error is {tlio:.2f} m, and that of "
        f"standing still {still:.2f} m; train on more recordings"
    )


def _usual_up(parts: Sequence[Examples]) -> np.ndarray:
    everything = Examples.joined(parts)
    moving = everything.known & (np.linalg.norm(everything.slow_motion[:, :3], axis=1) > 0.1)
    up = everything.rotations[moving if moving.any() else slice(None), 2].mean(axis=0)
    return np.asarray(up / np.linalg.norm(up))


def _familiarity(
    training: Sequence[Examples],
    held_out: Sequence[Examples],
    spec: WindowSpec,
    settings: DisplacementTraining,
) -> Familiarity:
    def drawn(parts: Sequence[Examples]) -> np.ndarray:
        random = np.random.default_rng(settings.seed)
        return spectra(WindowSampler(parts, spec, settings).draw(PROTOTYPES, random)[0], spec.rate)

    radius = Familiarity.fit(drawn(training), drawn(held_out)).radius
    return Familiarity(drawn([*training, *held_out]), radius)
