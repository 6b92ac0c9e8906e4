# gyronet train displacement --config pedestrian --data DATA -o MODEL
imu: any; trained on three iPhones and two other IMUs
motion: people walking and running, with the IMU in a hand, a pocket or a bag
data: >-
  OxIOD (Chen et al., arXiv:1809.07491), TUM-VI (Schubert et al., IROS 2018)
  and BROAD (Laidig et al., Data 2021)
terms: "OxIOD: not confirmed; TUM-VI and BROAD: CC BY 4.0"
recordings:
  - oxiod/handheld/*/syn/imu*.csv
  - oxiod/multi devices/*/syn/imu*.csv
  - oxiod/multi users/user[23]/syn/imu*.csv
  - oxiod/pocket/*/syn/imu*.csv
  - oxiod/running/data1/syn/imu6.csv
  - tumvi/*room[135]*  # Raw sensors, and hands that move without walking.
  - broad/02*
validation:  # A whole person, so that the covariance is that of a stranger.
  - oxiod/multi users/user3/syn/imu*.csv
  - oxiod/multi devices/iPhone 5/syn/imu8.csv
  - tumvi/*room5*
test:
  - oxiod/multi users/user4/syn/imu*.csv
  - oxiod/running/data1/syn/imu7.csv
displacement:
  frame: gravity
  loss: likelihood
  width: 16
  steps: 10000
  dropout: 0.0
  gyro_bias: 0.02
  accel_bias: 0.15
  tilt: 2.0
  gait_share: 0.35
