"""One reader per format, writers, and the alignment of a reference to the IMU."""
