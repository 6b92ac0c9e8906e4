# gyronet train {gyro,displacement} --config demo -o MODEL
imu: simulated, 200 Hz
motion: a simulated multirotor
data: the built-in simulator
terms: Apache-2.0
recordings: ["sim:1:90", "sim:2:90", "sim:3:90", "sim:4:90", "sim:5:90", "sim:6:90"]
test: ["sim:0", "sim:100", "sim:101"]
gyro:
  steps: 150
  folds: 2
displacement:
  frame: body
  steps: 600
  folds: 2
