"""Learned displacements (TLIO and RLIO), and the EKF that fuses them."""
