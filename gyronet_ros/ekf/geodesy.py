"""From latitude, longitude and altitude to east, north and up."""

import math
from typing import Any

import numpy as np

from gyronet_ros.errors import SettingError


class LocalPlane:
    """It touches the WGS 84 ellipsoid at its datum, which is the first fix unless it is given."""

    def __init__(self, datum: str = "") -> None:
        self.datum: tuple[float, ...] | None = None
        self._altitude = 0.0
        self._transformer: Any = None
        if datum:
            try:
                latitude, longitude, altitude = map(float, datum.replace(",", " ").split())
            except ValueError:
                latitude = longitude = altitude = math.nan
            if np.isnan(self.position(latitude, longitude, altitude)).any() or math.isnan(altitude):
                raise SettingError(
                    f"datum is latitude and longitude in degrees, and altitude in m; not {datum!r}"
                )

    def position(self, latitude: float, longitude: float, altitude: float) -> np.ndarray:
        """NaN for what is no place. A fix without an altitude keeps the last."""
        # Drivers give zeros before their first fix.
        if not (abs(latitude) <= 90 and abs(longitude) <= 360 and (latitude or longitude)):
            return np.full(3, np.nan)
        self._altitude = altitude if abs(altitude) < 1e5 else self._altitude
        if not self.datum:
            from pyproj import Transformer  # Only robots with GNSS pay for its memory.

            self.datum = latitude, longitude, self._altitude
            self._transformer = Transformer.from_pipeline(
                "+proj=pipeline +step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84 "
                "+lat_0={:.10f} +lon_0={:.10f} +h_0={:.4f}".format(*self.datum)
            )
        return np.array(self._transformer.transform(longitude, latitude, self._altitude))
