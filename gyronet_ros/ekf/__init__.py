"""The filter that turns displacements into odometry."""
