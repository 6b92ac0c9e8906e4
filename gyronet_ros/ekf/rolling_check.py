"""Whether the platform rolls at all, and whether the filter has it right."""

import numpy as np

from gyronet_ros.ekf.rolling_update import STEP, Circumstances, Outcome

MEMORY = 3.0  # s
# Of the constraints' mean chi-square. It is about 0.1 on wheels, since their sigmas allow for
# errors that last; and from 0.5 up in a hand or in the air.
TELLING, HOPELESS, LARGEST = 0.5, 3.0, 16.0
MISFIT_WEIGHT, SUREST = 3.0, 3.0  # log odds: for each e-fold of it; and the network's, at most
DECIDED = 1.0  # The log odds that change the verdict. A fresh search fits anything for a while.
GATE, CONTRADICTIONS = 9.0, 3  # A chi-square, and an aid's speeds in a row beyond it.


class RollingCheck:
    def __init__(self) -> None:
        self._odds, self._misfit, self._contradicted = 0.0, 0.5 * TELLING, 0
        self.rolls = True

    @property
    def fits(self) -> bool:
        return self._misfit < TELLING

    def follow(self, now: Circumstances, outcome: Outcome, settled: bool) -> bool:
        """Whether to start over. The filter may have `settled` on one way forward."""
        rolled, told, variance = self.rolls, now.told.speed, now.told.variance
        self._misfit += STEP / MEMORY * (min(outcome.misfit, LARGEST) - self._misfit)
        # The network alone would disown a vehicle that shakes like none that it has seen.
        said = min(max(now.trust.rolls, -SUREST), SUREST)
        shown = MISFIT_WEIGHT * np.log(TELLING / max(self._misfit, 0.1 * TELLING))
        self._odds += STEP / MEMORY * (said + shown - self._odds)
        self.rolls = self._odds > (-DECIDED if rolled else DECIDED)
        if np.isfinite(told):
            far = (abs(outcome.speed) - abs(told)) ** 2 > GATE * (outcome.speed_variance + variance)
            self._contradicted = (self._contradicted + 1) * far
        if self._contradicted >= CONTRADICTIONS:
            self._contradicted = 0
            return True
        return self.rolls != rolled or (settled and self._misfit > HOPELESS)
