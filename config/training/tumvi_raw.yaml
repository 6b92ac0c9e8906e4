# gyronet train gyro --config tumvi_raw --data DATA -o MODEL
imu: the BMI160 of TUM-VI's rig, before its makers' calibration, 199.36 Hz
motion: a camera rig carried by hand around a room
data: TUM-VI (Schubert et al., IROS 2018), raw
terms: CC BY 4.0, as reported by others
recordings: [tumvi_raw/*room1*, tumvi_raw/*room3*, tumvi_raw/*room5*]
test: [tumvi_raw/*room2*, tumvi_raw/*room4*, tumvi_raw/*room6*]
gyro:
  longest_span: 8.0
  steps: 120
  learning_rate: 5.0e-4
  absolute_weight: 1.0
  crop: 4096
  batch: 3
