# gyronet train {gyro,displacement} --config demo -o MODEL
imu: simulated, 200 Hz
motion: a simulated multirotor
data: the built-in simulator
terms: Apache-2.0
recordings: [
  "sim:1:45", "sim:2:45", "sim:3:45", "sim:4:45", "sim:5:45", "sim:6:45",
  "sim:7:45", "sim:8:45", "sim:9:45", "sim:10:45", "sim:11:45", "sim:12:45",
  "sim:13:45", "sim:14:45", "sim:15:45", "sim:16:45", "sim:17:45", "sim:18:45",
]
test: ["sim:0", "sim:100", "sim:101"]
gyro:
  steps: 300
  batch: 6
  crop: 1024
  folds: 2
displacement:
  frame: body
  steps: 600
  folds: 2
