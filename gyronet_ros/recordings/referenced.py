"""A recording with the true pose at each IMU sample, for training and evaluation."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.samples import ImuSeries
from gyronet_ros.imu.stream import LONG_GAP, StreamGuard, Units, longest_run
from gyronet_ros.recordings.alignment import (
    Alignment,
    at_samples,
    estimate_alignment,
    without_glitches,
)
from gyronet_ros.recordings.base import Recording
from gyronet_ros.recordings.lever_arm import DETERMINED, LeverArm, estimate_lever_arm
from gyronet_ros.recordings.partial_reference import completed
from gyronet_ros.recordings.references import find_reference

logger = logging.getLogger(__name__)

MIN_KNOWN_SAMPLES = 100
MAX_REFERENCED_SAMPLES = 5_000_000  # Seven hours at 200 Hz. Scoring one takes about 1 kB.


@dataclass(frozen=True)
class Referenced:
    name: str
    imu: ImuSeries
    truth: PoseSeries  # At the IMU's stamps.
    known: np.ndarray  # False before, after and in the gaps of the reference.
    alignment: Alignment | None = None
    data_set: str = ""  # Training balances these.
    own_attitude: bool = False  # The reference had none, so it is the IMU's.

    @classmethod
    def of(
        cls, name: str, imu: ImuSeries, reference: PoseSeries, alignment: Alignment | None = None
    ) -> "Referenced":
        return cls(name, imu, *reference.at(imu.stamps), alignment)

    def with_imu(self, imu: ImuSeries) -> "Referenced":
        """The same truth at other stamps."""
        return self.of(self.name, imu, self.truth[self.known], self.alignment)

    def require_positions(self) -> None:
        if np.isnan(self.truth.positions).any():
            raise RecordingError(
                f"{self.name}: its reference has no positions, which odometry needs"
            )

    def require_attitude(self) -> None:
        if self.own_attitude:
            raise RecordingError(
                f"{self.name}: its reference has no attitude, which the gyro needs; "
                "`gyronet calibrate` needs no reference"
            )

    def continuous(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Which spans of samples have a true pose at both ends, and no long IMU gap between."""
        gaps = np.r_[0, np.cumsum(np.diff(self.imu.stamps) > LONG_GAP)]
        return self.known[starts] & self.known[ends] & (gaps[starts] == gaps[ends])

    def displacements(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Between stamps, in the IMU's frame at the start; NaN where the truth is missing."""
        truth = self.truth[self.known]
        (first, first_known), (last, last_known) = truth.at(starts), truth.at(ends)
        moved: np.ndarray = first.rotations.inv().apply(last.positions - first.positions)
        moved[~(first_known & last_known)] = np.nan
        return moved

    def __getitem__(self, part: slice) -> "Referenced":
        return replace(self, imu=self.imu[part], truth=self.truth[part], known=self.known[part])


def load_referenced(
    recording: Recording, reference: str | None = None, units: Units | None = None
) -> Referenced:
    """`reference` is a topic or a file; without it, the recording's own ground truth."""
    guard = StreamGuard(units)
    raw = recording.imu(MAX_REFERENCED_SAMPLES)
    imu = longest_run(each for each in guard.run([raw]) if each.usable)
    if guard.restarts and 2 * len(imu) < len(raw) - guard.dropped.total():
        raise RecordingError(
            f"{recording.path}: time goes back {guard.restarts} times, and the longest run holds "
            f"only {len(imu)} of {len(raw)} samples; split the recording there"
        )
    poses = find_reference(recording, reference)
    for problem in guard.problems():
        logger.warning("%s: %s", recording.name, problem)
    if len(imu) < MIN_KNOWN_SAMPLES:
        raise RecordingError(f"{recording.path} holds only {len(imu)} valid IMU samples")
    try:
        if not isinstance(poses, PoseSeries):
            result = Referenced.of(recording.name, imu, completed(recording.name, imu, poses))
            result = replace(result, own_attitude=True)
        elif reference or not recording.reference_is_aligned:
            result = aligned(recording.name, imu, poses)
        else:
            result = Referenced.of(recording.name, imu, poses)
    except RecordingError as error:
        raise RecordingError(f"{recording.path}: {error}") from None
    if result.known.sum() < MIN_KNOWN_SAMPLES:
        raise RecordingError(f"{recording.path}: the reference doesn't cover the IMU's time span")
    return result


def aligned(name: str, imu: ImuSeries, poses: PoseSeries) -> Referenced:
    """With a reference on another clock, other axes and another point of the vehicle."""
    alignment = estimate_alignment(imu, poses)
    poses = without_glitches(imu, alignment.apply(poses))
    lever_arm = estimate_lever_arm(imu, poses)
    logger.info("%s: %s", name, _findings(alignment, lever_arm))
    return Referenced(name, imu, *at_samples(imu, lever_arm.apply(poses)), alignment)


def _findings(alignment: Alignment, lever_arm: LeverArm) -> str:
    angle = np.degrees(alignment.rotation_body_imu.magnitude())
    arm = " ".join(f"{value:.2f}" for value in lever_arm.body_in_imu)
    text = (
        f"time offset {1e3 * alignment.time_offset:.1f} ms, "
        f"mounting turned by {angle:.1f} degrees, lever arm {arm} m"
    )
    if lever_arm.sigma > DETERMINED:
        text += " (the motion can't determine all of the arm: the rest is taken as zero)"
    return text
