"""Random training windows, with the errors and headings that the estimator will meet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from gyronet_ros.displacement.gait_frame import in_gait_frame
from gyronet_ros.displacement.windows import (
    BODY_FRAME,
    GAIT_FRAME,
    GRAVITY_FRAME,
    WindowSpec,
    rotated,
)
from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.samples import GRAVITY
from gyronet_ros.training.displacement import gait
from gyronet_ros.training.displacement.examples import Examples
from gyronet_ros.training.displacement.settings import DisplacementTraining
from gyronet_ros.training.folds import balanced_shares

REST_NOISE = (3e-4, 3e-3)  # rad/s and m/s^2 in a row, for the quietest IMU
MIN_WINDOWS = 300
STAYING, TURNING, GESTURE_SIZES = 0.25, 0.3, (0.1, 0.7)  # m/s; rad/s; as a share
SCALE_SHAPE = 0.3 + 0.7 * np.eye(3)  # Axes are less often skewed than wrongly scaled.


class WindowSampler:
    def __init__(
        self, parts: Sequence[Examples], spec: WindowSpec, settings: DisplacementTraining
    ) -> None:
        self._all, self._spec, self._settings = Examples.joined(parts), spec, settings
        self._gait_share = settings.gait_share if spec.frame != BODY_FRAME else 0.0
        reach = int(np.ceil(spec.rows * (gait.TEMPO[1] if self._gait_share else 1.0)))
        ends = np.flatnonzero(self._all.known & (self._all.age >= reach))
        self._ends = ends[self._all.known[ends - spec.window_rows]]
        if len(self._ends) < MIN_WINDOWS:
            raise RecordingError("too little of the recordings has a reference; record for longer")
        self._shares = balanced_shares(self._all.data_set[self._ends]).cumsum()
        self._gestures = np.zeros(0, int)
        if settings.gesture_share:
            self._gestures = _gestures(self._all, self._ends, spec)

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(count, rows, channels) inputs and (count, 3) displacements."""
        data, spec, settings = self._all, self._spec, self._settings
        ends = self._ends[np.searchsorted(self._shares[:-1], random.random(count))]
        remade = random.random(count) < self._gait_share
        tempo = np.where(remade, random.uniform(*gait.TEMPO, count), 1.0)
        starts = ends - np.round(spec.window_rows * tempo).astype(int)
        tempo[~data.known[starts]] = 1.0
        starts = ends - np.round(spec.window_rows * tempo).astype(int)
        rows = ends[:, None] + np.round(np.arange(1 - spec.rows, 1) * tempo[:, None]).astype(int)
        samples, rotations = data.samples[rows], data.rotations[rows]
        targets = data.displacements(starts, ends)

        tempo = tempo[:, None, None]
        weight = GRAVITY * rotations[:, :, 2]
        samples[..., :3] *= tempo
        samples[..., 3:] = weight + (samples[..., 3:] - weight) * tempo**2
        resting = (random.random(count) < settings.rest_share) & ~remade
        samples[resting], rotations[resting] = _rests(rotations[resting], random)
        targets[resting] = 0.0

        limits = np.repeat([settings.gyro_bias, settings.accel_bias], 3)
        if settings.scale_error:
            errors = random.uniform(-1, 1, (count, 2, 3, 3)) * settings.scale_error * SCALE_SHAPE
            for sensor, error in zip(
                np.split(samples, 2, axis=2), errors.swapaxes(0, 1), strict=True
            ):
                sensor += (sensor - sensor.mean(axis=1, keepdims=True)) @ error
        samples += random.uniform(-limits, limits, (count, 1, 6))
        rotations = _tilts(count, np.radians(settings.tilt), random)[:, None] @ rotations
        rotations_net_imu, rotation_net_start = spec.frames(rotations)
        inputs = spec.inputs(samples, rotations, rotations_net_imu)
        targets = np.einsum("nij,nj->ni", rotation_net_start, targets)
        if remade.any():
            slow_motion = rotated(rotations_net_imu[remade], data.slow_motion[rows[remade]])
            slow_motion *= tempo[remade] ** np.repeat([1, 2], 3)
            inputs[remade], targets[remade] = gait.remake_walks(
                spec, inputs[remade], targets[remade], slow_motion, random
            )
        if spec.frame != BODY_FRAME and len(self._gestures):
            self._add_gestures(inputs, targets, random)
        if spec.frame == GAIT_FRAME:
            inputs, turns = in_gait_frame(inputs)
            return inputs, np.einsum("nij,nj->ni", turns, targets)
        if spec.frame == GRAVITY_FRAME:  # A vehicle's front is not its side; a heading is any.
            return _turn_and_mirror(inputs, targets, random)
        return inputs, targets

    def _add_gestures(
        self, inputs: np.ndarray, targets: np.ndarray, random: np.random.Generator
    ) -> None:
        """A hand's motion adds to the body's."""
        count = round(self._settings.gesture_share * len(inputs))
        if not count:
            return
        level, ends = replace(self._spec, frame=GRAVITY_FRAME), random.choice(self._gestures, count)
        motion, moved = _turn_and_mirror(*self._all.windows(level, ends), random)
        motion[..., 5] -= GRAVITY
        sizes = random.uniform(*GESTURE_SIZES, (count, 1))
        inputs[:count] += sizes[..., None] * motion
        targets[:count] += sizes * moved


def _gestures(data: Examples, ends: np.ndarray, spec: WindowSpec) -> np.ndarray:
    """The windows in which the IMU turns about, and gets nowhere."""
    way = np.linalg.norm(data.true_positions[ends] - data.true_positions[ends - spec.rows], axis=1)
    turned = np.r_[0.0, np.linalg.norm(data.samples[:, :3], axis=1).cumsum()]
    rates = (turned[ends] - turned[ends - spec.rows]) / spec.rows
    stays = data.known[ends - spec.rows] & (way < STAYING * spec.rows / spec.rate)
    return np.asarray(ends[stays & (rates > TURNING)])


def _rests(rotations: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    count, rows = rotations.shape[:2]
    still = (_tilts(count, 0.2, random) @ rotations[:, 0])[:, None]
    loudness = 10 ** random.uniform(-0.5, 1.2, (count, 1, 1))
    samples = random.normal(size=(count, rows, 6)) * np.repeat(REST_NOISE, 3) * loudness
    samples[..., 3:] += GRAVITY * still[:, :, 2]
    return samples, still


def _tilts(count: int, largest: float, random: np.random.Generator) -> np.ndarray:
    azimuths = random.uniform(0, 2 * np.pi, count)
    axes = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.zeros(count)])
    vectors = axes * random.uniform(0, largest, (count, 1))
    return Rotation.from_rotvec(vectors).as_matrix() if count else np.zeros((0, 3, 3))


def _turn_and_mirror(
    inputs: np.ndarray, targets: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    count = len(inputs)
    angles = random.uniform(0, 2 * np.pi, (count, 1))
    turns = Rotation.from_rotvec(angles * [0, 0, 1]).as_matrix()
    mirrored = random.random(count) < 0.5
    turns[mirrored, 0] *= -1
    inputs = rotated(np.repeat(turns[:, None], inputs.shape[1], axis=1), inputs)
    inputs[mirrored, :, :3] *= -1  # A rate of turn is an axial vector.
    return inputs, np.einsum("nij,nj->ni", turns, targets)
