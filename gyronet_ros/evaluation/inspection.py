"""`gyronet inspect`: what a recording holds, and what is wrong with it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gyronet_ros.errors import RecordingError
from gyronet_ros.evaluation.allan import MIN_REST, AllanDeviation
from gyronet_ros.files import replacing
from gyronet_ros.imu import rest
from gyronet_ros.imu.samples import SECOND, ImuSeries
from gyronet_ros.imu.stream import StreamGuard, Units, as_option, longest_run
from gyronet_ros.imu.tracker import AttitudeTracker
from gyronet_ros.recordings.bags import POSE_TYPES, TF_TYPES, BagRecording
from gyronet_ros.recordings.base import Recording

TRAINING_MOTION = 120.0  # s
TRAINING_RATE = 0.1  # rad/s, RMS about each axis
DEAD_BAND_SHARE = 0.5
FIRST_REST = 4.0  # s


@dataclass
class Inspection:
    facts: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    rate: float = 0.0
    allan: AllanDeviation | None = None

    def text(self) -> str:
        lines = [f"{name + ':':<11}{fact}" for name, fact in self.facts.items()]
        return "\n".join(lines + [f"problem:   {problem}" for problem in self.problems or ["none"]])


def inspect_recording(recording: Recording, units: Units) -> Inspection:
    found = Inspection({"recording": str(recording.path)})
    found.facts["IMU"] = f"frame {recording.imu_frame!r}"
    if isinstance(recording, BagRecording):
        found.facts["IMU"] = f"{recording.topic}, {found.facts['IMU']}"
        references = ", ".join(recording.topics((*POSE_TYPES, *TF_TYPES)))
        found.facts["reference"] = references or "no pose or TF topic"
    else:
        poses = recording.reference()
        found.facts["reference"] = f"{len(poses)} poses" if poses else "none"
    if not recording.imu_frame:
        found.problems.append("frame_id is empty; set gyro_node's frame_id")

    guard, raw = StreamGuard(units), recording.imu()
    imu = longest_run(each for each in guard.run_leniently([raw]) if not guard.plausibility.frozen)
    if len(imu) < 10:
        raise RecordingError(f"{recording.path} has only {len(imu)} samples in a row")
    wrong = guard.plausibility.wrong_input, recording.sign_problem(units.to_si[-1])
    found.problems += [*map(as_option, filter(None, wrong)), *guard.problems()]
    if not wrong[0]:
        found.problems += _first_warning(imu)
    _describe_timing(found, imu)
    _describe_values(found, imu, guard)
    _describe_motion(found, imu)
    return found


def _first_warning(imu: ImuSeries) -> list[str]:
    """What the tracker can't settle from the start of the recording."""
    tracker, start = AttitudeTracker(), imu[: round(FIRST_REST * imu.rate)]
    for accepted in StreamGuard().run_leniently([start]):
        tracker.update(accepted)
    return [tracker.warning] if tracker.warning else []


def _describe_timing(found: Inspection, imu: ImuSeries) -> None:
    found.rate, steps = imu.rate, np.diff(imu.stamps) / SECOND
    gaps = steps > max(2.5 / imu.rate, 1.5 * np.quantile(steps, 0.95))
    jitter = steps[~gaps].std()
    found.facts["samples"] = f"{len(imu)} in {imu.seconds[-1]:.1f} s"
    found.facts["rate"] = f"{imu.rate:.2f} Hz, jitter {1e3 * jitter:.3f} ms"
    found.facts["gaps"] = f"{gaps.sum()}, the longest {steps.max():.3f} s" if gaps.any() else "none"
    if jitter * imu.rate > 0.5:
        found.problems.append(
            "the stamps jitter like arrival times; stamp in the driver if you can"
        )


def _describe_values(found: Inspection, imu: ImuSeries, guard: StreamGuard) -> None:
    force, turn = (np.linalg.norm(values, axis=1) for values in (imu.accel, imu.gyro))
    verdict = (
        "doubtful"
        if guard.plausibility.wrong_input or guard.faults
        else "m/s^2 and rad/s are plausible"
    )
    found.facts["units"] = (
        f"{verdict}: median force {np.median(force):.2f}, top rate {turn.max():.2f}"
    )
    up = np.median(imu.accel, axis=0)
    axis = int(np.abs(up).argmax())
    lean = np.degrees(np.arccos(min(1.0, abs(up[axis]) / (np.linalg.norm(up) + 1e-12))))
    direction = "up" if up[axis] > 0 else "down"
    found.facts["mounting"] = f"{'xyz'[axis]} {direction}, within {lean:.0f} degrees"
    found.facts["saturated"] = f"{guard.plausibility.saturated} samples"
    if (zeros := np.mean(imu.gyro == 0)) > DEAD_BAND_SHARE:
        found.problems.append(
            f"{zeros:.0%} of the gyro's values are exactly 0: a dead band hides its bias and noise"
        )


def _describe_motion(found: Inspection, imu: ImuSeries) -> None:
    quiet = np.zeros(len(imu) + 2, dtype=np.int8)
    for end in rest.quiet_windows(imu)[0]:
        quiet[1 + max(0, end - round(imu.rate)) : 2 + end] = 1
    rests = np.flatnonzero(np.diff(quiet)).reshape(-1, 2)
    longest = imu[slice(*rests[np.diff(rests).argmax()])] if len(rests) else imu[:0]
    found.facts["rests"] = "none"
    if len(longest):
        bias = " ".join(f"{value:.5f}" for value in longest.gyro.mean(axis=0))
        found.facts["rests"] = (
            f"{len(rests)}, the longest {longest.seconds[-1]:.1f} s, with gyro bias {bias} rad/s"
        )
    moving = imu.gyro[quiet[1:-1] == 0]
    # Means over a tenth of a second, so that vibration doesn't pass for turning.
    size = max(1, round(0.1 * imu.rate))
    rates = moving[: len(moving) // size * size].reshape(-1, size, 3).mean(axis=1)
    weakest = np.sqrt(max(0, np.linalg.eigvalsh(np.cov(rates.T))[0])) if len(rates) > 10 else 0.0
    duration = len(moving) / imu.rate
    lacks = []
    if duration < TRAINING_MOTION:
        lacks.append(f"move for at least {TRAINING_MOTION:.0f} s in all")
    if weakest < TRAINING_RATE:
        lacks.append("turn about all three axes")
    verdict = (
        f"too poor to train on alone: {' and '.join(lacks)}" if lacks else "rich enough to train on"
    )
    found.facts["motion"] = (
        f"{duration:.0f} s, {weakest:.2f} rad/s about the least used axis; {verdict}"
    )
    found.facts["noise"] = f"needs a rest of {MIN_REST:.0f} s, and better an hour"
    if len(longest) and longest.seconds[-1] >= MIN_REST - 2:
        second = round(imu.rate)  # The ends of a rest hold a trace of the motion.
        found.allan = AllanDeviation.of(longest[second:-second])
        noise = found.allan.noise().items()
        found.facts["noise"] = ", ".join(f"{name} {value:.2e}" for name, value in noise)


def write_kalibr(path: Path, allan: AllanDeviation, rate: float) -> None:
    lines = [f"{name}: {value:.4e}" for name, value in allan.noise().items()]
    comment = (
        "# From a rest. Units: m/s^2/sqrt(Hz), m/s^3/sqrt(Hz), rad/s/sqrt(Hz), rad/s^2/sqrt(Hz)"
    )
    lines = [comment, *lines, "rostopic: /imu/clean", f"update_rate: {rate:.1f}"]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
