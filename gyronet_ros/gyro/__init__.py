"""Gyro-Net: the network, its training, and the streaming corrector."""
