"""`gyronet train rolling`, and `gyronet adapt` on a model with that part."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.errors import ModelError
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.models.rolling import load_rolling_network, store_rolling_network
from gyronet_ros.models.store import ROLLING, check_storable, open_part
from gyronet_ros.recordings.driving import Drive, Speeds, drive, mean_rows
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.folds import folds
from gyronet_ros.training.rolling.examples import (
    Examples,
    other_examples,
    rolling_examples,
)
from gyronet_ros.training.rolling.fit import fit_rolling_network, loss
from gyronet_ros.training.rolling.settings import RollingTraining

logger = logging.getLogger(__name__)

WINDOWS = 20_000  # of each data set
SHORTER = (64, 16, 4, 1)  # The folds choose among these divisors of the steps.
MOSTLY = 0.7  # of the time, for which the recordings must roll


def train_rolling_part(
    recordings: Sequence[Referenced],
    others: Sequence[ImuSeries],
    settings: RollingTraining,
    provenance: Mapping[str, Any],
    output: Path,
) -> dict[str, Any]:
    """Stores the part in `output` and returns its card. The `others` don't roll."""
    check_storable(output / ROLLING)
    start = RollingNetwork.untrained(settings.seed)
    network, scores = _validated(start, recordings, others, settings)
    card = {**provenance, "content": "a rolling network", "settings": settings.as_mapping()}
    store_rolling_network(network, card | {"scores": scores}, output)
    return card | {"scores": scores}


def adapt_rolling_part(
    base: str, recordings: Sequence[Referenced], provenance: Mapping[str, Any], output: Path
) -> dict[str, Any]:
    """Likewise, and returns what it adds to the card."""
    check_storable(output / ROLLING)
    network, scores = _validated(load_rolling_network(base), recordings, [], RollingTraining())
    adaptation = {**provenance, "content": "the rolling network", "scores": scores}
    card = open_part(base, ROLLING).card
    card["adaptations"] = [*card.get("adaptations", []), adaptation]
    store_rolling_network(network, card, output)
    return adaptation


def _validated(
    start: RollingNetwork,
    recordings: Sequence[Referenced],
    others: Sequence[ImuSeries],
    settings: RollingTraining,
) -> tuple[RollingNetwork, dict[str, Any]]:
    splits, random = list(folds(recordings, settings.folds)), np.random.default_rng(settings.seed)
    pieces = sorted([*splits[0][0], *splits[0][1]], key=lambda each: each.data_set)
    drives = {
        id(each): _drive(each, start, f"{n} of {len(pieces)}") for n, each in enumerate(pieces, 1)
    }
    rolled = np.average([x.rolled for x in drives.values()], weights=[len(x.imu) for x in pieces])
    if rolled < MOSTLY:
        raise ModelError(
            f"nothing stored: the platform moves as one on wheels for only {rolled:.0%} of the "
            "time; use `gyronet train displacement`"
        )
    unlike = [mean_rows(each) for each in others]
    negatives = [other_examples(ImuSeries.joined(unlike), WINDOWS, random)] if unlike else []

    def examples(chosen: Sequence[Referenced], spread: float) -> Examples:
        groups = groupby(sorted(chosen, key=lambda x: x.data_set), lambda x: x.data_set)
        sets = [[drives[id(each)] for each in group] for _, group in groups]
        return Examples.joined([rolling_examples(x, WINDOWS, spread, random) for x in sets])

    def fits(chosen: Sequence[Referenced], lengths: Sequence[int]) -> list[RollingNetwork]:
        everything = Examples.joined([examples(chosen, settings.size_spread), *negatives])
        return [fit_rolling_network(start, everything, steps, random) for steps in lengths]

    lengths, scores = [-(-settings.steps // divisor) for divisor in SHORTER], []
    for number, (training, held_out) in enumerate(splits, 1):
        logger.info("fold %d of %d", number, len(splits))
        judges, tried = examples(held_out, 0.0), [start, *fits(training, lengths)]
        scores.append([[_speed_error(x, judges), loss(x, judges)] for x in tried])
    errors, losses = np.mean(scores, axis=0).T
    best = int(losses.argmin())
    if not best and not start.weights["output"].any():
        raise ModelError(
            "nothing stored: on held-out data the network has not gained; record for longer, "
            "at all the vehicle's speeds"
        )
    # One that can't be bettered knows this vehicle already, and is trusted as its own.
    network = fits(pieces, [lengths[best - 1]])[0] if best else start
    network = replace(network, size_spread=settings.size_spread)
    before, after = errors[[0, best]].round(3).tolist()
    return network, {"held_out_speed_error_m_s": {"before": before, "after": after}}


def _drive(recording: Referenced, network: RollingNetwork, number: str) -> Drive:
    recording.require_positions()
    logger.info("following %s, %s", recording.name, number)
    truth = recording.truth[recording.known]
    return drive(recording.imu, Speeds.along(truth.stamps, truth.positions), network)


def _speed_error(network: RollingNetwork, examples: Examples) -> float:
    logs = network.outputs(examples.inputs)[:, 2], examples.targets[:, 2]
    return float(np.sqrt(np.nanmean((np.exp(logs[0]) - np.exp(logs[1])) ** 2)))
