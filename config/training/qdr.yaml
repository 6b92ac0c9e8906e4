# gyronet train displacement --config qdr --data DATA -o MODEL
imu: the IMUs of the QDR data set, 120 Hz
motion: a DJI Phantom 4, outdoors
data: QDR (Hurwitz and Klein)
terms: CC BY 4.0
recordings: [qdr/horizontal*]
test: [qdr/vertical*, qdr/straightline*]
