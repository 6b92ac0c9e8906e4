"""Whether another reading of the gyro's axes, signs or scale keeps fitting the force far better."""

import numpy as np

from gyronet_ros.imu.bend_check import BendCheck, vertical_axis
from gyronet_ros.imu.compiled import compiled
from gyronet_ros.imu.kalman import add
from gyronet_ros.imu.velocity_fit import fit_velocity

ROW = 0.05  # s of samples
WINDOW, JUDGED_EVERY = 300, 48  # rows
# A cumulative test on the log of the misfit: what a window may gain by chance, and the alarm.
CHANCE, CONVINCING = 1.0, 5.0
BEND_WEIGHT, BEND_CHANCE = 0.1, 1.0  # Likewise for BendCheck's gain at each judgement.
UPRIGHT = 0.015  # rad: smaller tilts may be a misalignment's, and a wrong sign may undo that.

# How the gyro may be wrong, and the matrix that would correct it.
_AXES = np.eye(3)
MISTAKES = {
    "": _AXES,
    "its x axis seems to be negated": np.diag([-1.0, 1.0, 1.0]),
    "its y axis seems to be negated": np.diag([1.0, -1.0, 1.0]),
    "its z axis seems to be negated": np.diag([1.0, 1.0, -1.0]),
    "its y and z axes seem to be negated": np.diag([1.0, -1.0, -1.0]),
    "its x and z axes seem to be negated": np.diag([-1.0, 1.0, -1.0]),
    "its x and y axes seem to be negated": np.diag([-1.0, -1.0, 1.0]),
    "all its axes seem to be negated": -_AXES,
    "its x and y axes seem to be swapped": _AXES[[1, 0, 2]],
    "its x and z axes seem to be swapped": _AXES[[2, 1, 0]],
    "its y and z axes seem to be swapped": _AXES[[0, 2, 1]],
    "its axes seem to come as y z x": _AXES[[2, 0, 1]],
    "its axes seem to come as z x y": _AXES[[1, 2, 0]],
    "it seems to read half the rate": _AXES * 2,
    "it seems to read twice the rate": _AXES / 2,
}
READINGS = np.array(list(MISTAKES.values()))
# Of Gauss-Newton. A fit that hasn't converged must never count against the gyro as it is.
ITERATIONS = [8] + [3] * (len(READINGS) - 1)


class AxesCheck:
    def __init__(self) -> None:
        self.rows = np.zeros((JUDGED_EVERY + 1, 7))  # For `gather`.
        self._window = self.rows[:0]
        self._evidence = np.zeros(len(MISTAKES))
        self._bends: BendCheck | None = None
        self._fits: list[tuple[float, float]] = []
        self.judging = False
        self.mistake = ""  # It stays while the IMU rests, which would hide it.

    def restart(self) -> None:
        """After samples that were lost, clipped or frozen."""
        self.rows[:], self._window, self._bends = 0.0, self.rows[:0], None
        self.judging = False

    def close_window(self) -> None:
        """Once `gather` has filled `rows`."""
        self._window = np.concatenate([self._window, self.rows[:-1]])[-WINDOW:]
        self.rows[:], self._fits, self.judging = 0.0, [], True

    def fit_next(self) -> None:
        """One reading with each sample while it is `judging`: all at once would hold one up."""
        at = len(self._fits)
        self._fits.append(fit_velocity(self._window, READINGS[at], ITERATIONS[at]))
        if len(self._fits) == len(READINGS):
            self.judging = False
            self._judge()

    def _judge(self) -> None:
        window, (misfits, tiltings) = self._window, np.transpose(self._fits)
        # A multirotor's misfit shrinks, on all three axes, with whatever shrinks its tilts.
        gains = misfits[0] - misfits - 3 * np.maximum(tiltings[0] - tiltings, 0.0)
        gains /= 1.0 + UPRIGHT**2 * np.exp(-tiltings[0])
        # Windows overlap, so each counts by the share of its turning that is new.
        rates = window[:, 1:4] / window[:, :1]
        turning = np.abs(rates - np.median(rates, axis=0)).sum(axis=1) + 1e-9
        news = turning[-JUDGED_EVERY:].sum() / turning.sum()
        gains = news * np.nan_to_num(gains - CHANCE * (not self.mistake))
        vertical, by_bends = self._judge_bends()
        # Where the bends speak, for or against, they know better than the fit.
        if abs(by_bends) > BEND_CHANCE:
            gains[1 + vertical] = BEND_WEIGHT * (by_bends - BEND_CHANCE * (not self.mistake))
        self._evidence += gains
        excess = max(self._evidence.max() - 2 * CONVINCING, 0.0)
        self._evidence = np.maximum(self._evidence - excess, 0.0)
        convinced = self._evidence.max() > (CONVINCING / 2 if self.mistake else CONVINCING)
        self.mistake = list(MISTAKES)[self._evidence.argmax()] if convinced else ""

    def _judge_bends(self) -> tuple[int, float]:
        if not self._bends or self._bends.vertical != vertical_axis(self._window):
            self._bends = BendCheck(self._window)
        return self._bends.vertical, float(
            np.nan_to_num(self._bends.gain(self._window[-JUDGED_EVERY:]))
        )


@compiled
def gather(rows: np.ndarray, last: np.ndarray, sample: np.ndarray, period: float) -> bool:
    """Add the stretch between two samples; whether `rows` is then full. Its last row counts."""
    row = rows[int(rows[-1, 0])]
    row[0] += period
    add(row[1:], last, 0.5 * period)
    add(row[1:], sample, 0.5 * period)
    rows[-1, 0] += row[0] >= ROW - 1e-3
    return bool(rows[-1, 0] == JUDGED_EVERY)
