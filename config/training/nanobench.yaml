# gyronet train displacement --config nanobench --data DATA -o MODEL
imu: a Crazyflie's, 100 Hz
motion: a Crazyflie, indoors
data: NanoBench (Ullah and Baca)
terms: BSD-3
recordings: [nanobench/B10*, "nanobench/B[2-7]*"]
test: [nanobench/B8*, nanobench/B9*]
