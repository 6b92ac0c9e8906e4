"""The streaming Gyro-Net and the cleaner."""
