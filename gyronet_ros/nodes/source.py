"""Keeping to one IMU, when two publish on one topic."""

from gyronet_ros.imu.stream import RESTART


class Source:
    """A new frame_id may be a new name. Once the old one comes back, that one holds the topic."""

    def __init__(self) -> None:
        self.frame, self.rival = b"", b""
        self._earlier: bytes | None = None
        self._heard = self._held = False
        self._rival_since: int | None = None  # On its own clock.

    def admits(self, frame: bytes, stamp: int) -> bool:
        if frame != self.frame and self._held:
            if self._rival_since is None or frame != self.rival:
                self.rival, self._rival_since = frame, stamp
            if abs(stamp - self._rival_since) <= RESTART:
                return False
        if frame != self.frame and self._heard:
            self._held, self._earlier = frame == self._earlier, self.frame
        self.frame, self._heard, self._rival_since = frame, True, None
        return True
