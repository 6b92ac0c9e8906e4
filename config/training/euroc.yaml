# gyronet train {gyro,displacement} --config euroc --data DATA -o MODEL
imu: the ADIS16448 of EuRoC's VI-Sensor, 200 Hz
motion: an AscTec Firefly hexacopter, indoors
data: EuRoC MAV (Burri et al., IJRR 2016)
terms: non-commercial use, as reported by others; check with the data set's owners
recordings: [euroc/MH_01*, euroc/MH_03*, euroc/MH_05*, euroc/V1_02*, euroc/V2_01*, euroc/V2_03*]
test: [euroc/MH_02*, euroc/MH_04*, euroc/V1_01*, euroc/V1_03*, euroc/V2_02*]
test_aids:
  - euroc_vio/MH_02_mono_slam.tum
  - euroc_vio/MH_04_mono_slam.tum
  - euroc_vio/V1_01_mono_slam.tum
  - euroc_vio/V1_03_mono_slam.tum
  - euroc_vio/V2_02_mono_slam.tum
displacement:
  frame: body
  rate: 200  # The vibration tells how the IMU is mounted on the day.
  steps: 700
