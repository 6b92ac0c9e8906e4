# gyronet train displacement --config pedestrian --data DATA -o MODEL
imu: any; trained on phones, raw and fused, and on two other IMUs
motion: people walking, running, standing and gesturing, with the IMU in a hand, a pocket or a bag
data: >-
  OxIOD (Chen et al., arXiv:1809.07491), Tyrex's smartphone benchmark (Michel et al., Inria),
  ADVIO (Cortés et al., ECCV 2018), TUM-VI (Schubert et al., IROS 2018)
  and BROAD (Laidig et al., Data 2021)
terms: >-
  non-commercial use. ADVIO: CC BY-NC 4.0; Tyrex: CeCILL 2.1; OxIOD: not confirmed;
  TUM-VI and BROAD: CC BY 4.0
recordings:
  - oxiod/handheld/*/syn/imu*.csv
  - oxiod/multi devices/*/syn/imu*.csv
  - oxiod/multi users/user[23]/syn/imu*.csv
  - oxiod/pocket/*/syn/imu*.csv
  - oxiod/running/data1/syn/imu6.csv
  - tyrex/Guillaume*
  - advio/advio-0*
  - advio/advio-12
  - tumvi/*room[135]*  # Hands that move without walking.
  - broad/0[29]*
validation:  # A whole person and a whole phone, so that the covariance is that of a stranger.
  - oxiod/multi users/user3/syn/imu*.csv
  - tyrex/Guillaume_Nexus5*
  - advio/advio-0[59]
  - tumvi/*room5*
test:
  - oxiod/multi users/user4/syn/imu*.csv
  - oxiod/running/data1/syn/imu7.csv
  - tyrex/Jakob*
  - advio/advio-1[678]
displacement:
  frame: gait
  loss: likelihood
  width: 16
  past: 1.4
  steps: 24000
  dropout: 0.0
  gyro_bias: 0.02
  accel_bias: 0.15
  scale_error: 0.03
  tilt: 2.0
  gait_share: 0.2
  gesture_share: 0.25
