# Every parameter, at its default. Copy this file, and pass it as params_file:=FILE.
# Launch arguments that are set win over it. Parameters are read once, at the start.

/**:
  ros__parameters:
    # A shipped name or a folder; sets both parts
    model: ""
    # The gyro part alone; none leaves the gyro as it is
    gyro_model: ""
    # The displacement part alone
    displacement_model: ""
    # compiled needs no torch; auto picks it on the CPU (auto, compiled, torchscript)
    backend: "auto"
    # cuda runs the TorchScript back end on the GPU (cpu, cuda)
    device: "cpu"
    # auto is the events executor, if rclpy has it (auto, single_threaded)
    executor: "auto"
    # Unit of the input's angular velocity (rad/s, deg/s)
    gyro_unit: "rad/s"
    # Unit of the input's acceleration (m/s^2, g)
    accel_unit: "m/s^2"
    # reversed if it reads -g along up (normal, reversed)
    accel_sign: "normal"
    # Least gyro white noise, rad/s/sqrt(Hz) (1e-06 to 0.1)
    gyro_noise_density: 0.0003
    # Bias drift at rest, rad/s^2/sqrt(Hz) (1e-08 to 0.01)
    gyro_random_walk: 4.0e-05
    # The IMU's delay beyond about one sample, if known, s (0 to 0.1)
    latency: 0.0
    # A steady turn this far from the known bias is never taken for drift, rad/s (0 to 1)
    slowest_turn: 0.02

/**/gyro_node:
  ros__parameters:
    # Replaces the input's frame_id, for a driver that leaves it empty
    frame_id: ""
    # arrival stamps each sample as it comes (header, arrival)
    stamp_source: "header"
    # disable fades the correction out, or onto the first rest's bias; hold never moves it (disable,
    # hold, ignore)
    on_wrong_model: "disable"

/**/displacement_node:
  ros__parameters:
    # A nav_msgs/Odometry topic that tunes NET2 as it runs; off if empty
    reference_topic: ""
    # The IMU's pose in its child frame, written as mounting is
    reference_mounting: ""
    # The IMU's pose in the frame of the model's training IMU, written as mounting is
    remounting: ""

/**/ekf_node:
  ros__parameters:
    # The fixed frame; in a namespace, NAMESPACE/odom
    # odom_frame: "odom"
    # The child frame; if empty, the IMU's own pose as gyronet_imu
    base_frame: ""
    # The IMU's pose in base_frame: x y z, then roll pitch yaw or qx qy qz qw; else from TF
    mounting: ""
    # Publish odom_frame -> child frame on /tf
    publish_tf: true
    # Publish the clones and their sigmas on ~/clones
    publish_clones: false
    # Poses kept on ~/path, five a second (1 to 100000)
    path_length: 1000
    # The displacements' span to insist on, s; 0 takes any (0 to 4)
    window: 0.0
    # A Kalibr imu.yaml, which overrides the four noise parameters
    imu_yaml: ""
    # Topics of a VIO, lidar or wheel odometry, or GNSS: a list, or with commas
    aids: ""
    # Each aid's pose in the child frame, as mounting is written: a list, or with semicolons
    aid_mountings: ""
    # The frame of odometry/global; an aid with poses in it is absolute
    map_frame: "map"
    # The map's origin: latitude, longitude, altitude; else the first fix
    datum: ""
    # The folder in which ~/save_model stores what the aids have taught
    save_model: ""
    # White noise, m/s^2/sqrt(Hz) (0 to 10)
    accelerometer_noise_density: 0.01
    # Bias drift, m/s^3/sqrt(Hz) (0 to 1)
    accelerometer_random_walk: 0.003
    # White noise, rad/s/sqrt(Hz) (0 to 1)
    gyroscope_noise_density: 0.0003
    # Bias drift, rad/s^2/sqrt(Hz) (0 to 0.1)
    gyroscope_random_walk: 0.0001
    # Added noise per acceleration, sqrt(s) (0 to 1)
    accel_scale_noise: 0.02
    # Added noise per rate of turn, sqrt(s) (0 to 1)
    gyro_scale_noise: 0.003
    # Bias to expect, 1 sigma, m/s^2 (1e-06 to 10)
    initial_accel_bias: 0.1
    # Without a gyro model, 1 sigma, rad/s (1e-06 to 1)
    initial_gyro_bias: 0.01
    # Number of successive displacements that share one error (1 to 10000)
    overlap_inflation: 25.0
    # Share of a displacement's variance that stays, fixed to the IMU's axes (0 to 0.99)
    persistent_share: 0.15
    # How long that part stays, s (1 to 1e+06)
    persistence: 300.0
    # Chi-square above which a displacement is rejected (1 to 1e+06)
    gate: 16.27

/**/replay_node:
  ros__parameters:
    # Any recording that the command line reads
    recording: ""
    # The IMU's topic, in a bag that has several
    bag_topic: ""
    # The bag's topics to play too, or tables to play as aid_0, aid_1, ...
    aids: ""
    # Speed, as a multiple of real time (0.01 to 100)
    rate: 1.0
    # Start over at the end
    loop: false
    # Publish /clock, for nodes with use_sim_time
    publish_clock: true
    # Publish the recording's images
    cameras: true
    # Image topics without which playing it is an error
    required_images: ""
    # Topics that need a subscriber first; name one twice for two
    wait_for: "imu/raw"
