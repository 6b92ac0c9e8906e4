"""Samples, rotations, stream checks, resampling, attitude tracking and simulation.

Conventions for the whole package: stamps are integer nanoseconds; units are SI; a sample is six
numbers, gyro then accelerometer; quaternions are x y z w; the world's z axis points up; and
`rotation_a_b` takes a vector from frame b to frame a.
"""
