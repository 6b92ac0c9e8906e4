# gyronet train {gyro,displacement} --config tumvi --data DATA -o MODEL
imu: the BMI160 of TUM-VI's rig, in the calibrated export, 199.36 Hz
motion: a camera rig carried by hand around a room
data: TUM-VI (Schubert et al., IROS 2018)
terms: CC BY 4.0, as reported by others
recordings: [tumvi/*room1*, tumvi/*room3*, tumvi/*room5*]
test: [tumvi/*room2*, tumvi/*room4*, tumvi/*room6*]
gyro:
  # The export is calibrated already, so the bias of the day is nearly all that is left.
  longest_span: 8.0
  offset_share: 0.5
  steps: 120
  learning_rate: 5.0e-4
  absolute_weight: 1.0
  crop: 4096
  batch: 3
