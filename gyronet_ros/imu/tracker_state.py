"""The tracker's states. The attitude's error is in the world frame; all others are absolute."""

# What the tracker gives out, and what the priors of `grades` bear on.
ATTITUDE = 0
GYRO_BIAS = 3  # rad/s
TURN_ON_BIAS = 6  # The gyro's bias at the start, which never drifts.
RESTING_TURN = 9  # rad/s about the vertical in what passes for rest: all but surely zero.
GYRO_MATRIX = 10  # rate = (identity + matrix) @ (measured - bias), row by row
ACCEL_BIAS = 19  # m/s^2
ACCEL_SCALE = 22  # The share by which gravity reads too high.
# Motion that goes with the IMU's turns, and would otherwise pass for a sensor's error.
BODY_VELOCITY = 23  # m/s along the IMU's axes: a car or a walker in a curve
THRUST = 26  # 1 for a multirotor, which accelerates where it leans
VIBRATION_SHIFT = 27  # rad/s by which shaking moves the gyro's bias
ESTIMATED = 30
# The rest stay inside the filter.
VELOCITY = 30  # m/s, of the IMU against the platform's slow path
POSITION = 33  # m, likewise
LEVER_ARM = 36  # m, from the point that the IMU swings about
STATES = 39
