name: ROS 2

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g
    env:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/gyronet_ros
      - name: Install the dependencies
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y --skip-keys python3-rosbags-pip
          python3 -m venv --system-site-packages ~/gyronet_venv
          ~/gyronet_venv/bin/pip install numba rosbags pyulog "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')"
      - name: Build
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          ~/gyronet_venv/bin/python -m colcon build --packages-select gyronet_ros
      - name: Test
        run: |
          # shellcheck source=/dev/null
          source install/setup.bash
          # Without these, the launch and TF tests would skip.
          command -v ros2
          python3 -c "import launch_ros, sensor_msgs_py, tf2_ros"
          ros2 run gyronet_ros gyronet compile
          cd src/gyronet_ros
          PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ~/gyronet_venv/bin/python -m pytest
