"""IMU logs as loggers and ROS tools write them: the right samples, or the true cause."""

import numpy as np
import pytest
from support import flight, load_csv, save_csv, steady

from gyronet_ros.errors import RecordingError
from gyronet_ros.imu.samples import GRAVITY, SECOND, ImuSeries
from gyronet_ros.recordings import referenced
from gyronet_ros.recordings.formats import open_recording

IMU = flight(0, 20.0, 50.0).imu[:400]
SHORT = "gx,gy,gz,ax,ay,az"
ROS = ",".join(f"{x}.{axis}" for x in ("angular_velocity", "linear_acceleration") for axis in "xyz")


def write(folder, header, times, samples=IMU.samples):
    """`times` gives the cells before the sample, from the row's index and its stamp."""
    rows = zip(IMU.stamps.tolist(), samples.tolist(), strict=True)
    lines = [",".join(map(str, [*times(n, t), *row])) for n, (t, row) in enumerate(rows)]
    (folder / "imu.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    return folder / "imu.csv"


def split(_, stamp):
    return divmod(stamp, SECOND)


def with_arrival(index, stamp):
    return f"{stamp / SECOND + 0.03:.6f}", index, *divmod(stamp, SECOND), "imu"


TIMES = {
    f"sec,nanosec,{SHORT}": split,
    f"stamp_sec,stamp_nanosec,{SHORT}": split,
    f"time [s],time [us],{SHORT}": lambda _, t: divmod(t // 1000, 10**6),
    f"Time,header.seq,header.stamp.secs,header.stamp.nsecs,header.frame_id,{ROS}": with_arrival,
    f"time,n,/imu/header/stamp/sec,/imu/header/stamp/nanosec,frame,{ROS}": with_arrival,
    f"%time,field.header.seq,field.header.stamp,{ROS}": lambda n, t: (t + 7, n, t),
    f"Counter,Time (ms),{SHORT}": lambda n, t: (n, t // 10**6),
    f",timestamp,{SHORT}": lambda n, t: (n, t),
    f"Zeit,{SHORT}": lambda _, t: (t // 1000,),
}


@pytest.mark.parametrize("header", TIMES)
def test_the_stamp_is_found_and_exact(header, tmp_path):
    found = load_csv(write(tmp_path, header, TIMES[header]))
    assert np.array_equal(found.stamps, IMU.stamps)
    assert np.array_equal(found.samples, IMU.samples)


def test_ros2_topic_echo(tmp_path):
    fields = np.zeros((len(IMU), 37))
    fields[:, 3], fields[:, 13:16], fields[:, 25:28] = 1.0, IMU.gyro, IMU.accel
    recording = open_recording(write(tmp_path, "", lambda n, t: (*split(n, t), "imu_link"), fields))
    assert np.array_equal(recording.imu().stamps, IMU.stamps)
    assert np.array_equal(recording.imu().samples, IMU.samples)
    assert recording.imu_frame == "imu_link"


@pytest.mark.parametrize("name", ["Counter", "Packet number", "Number", "#", "Zähler", None])
def test_a_counter_is_never_the_time_but_counts_at_a_stated_rate(name, tmp_path):
    header = f"{name.replace('#', 'No.')},{SHORT}" if name else ""

    def counter(index, _):
        return ((65_500 + index) % 2**16,)

    with pytest.raises(RecordingError, match="counts samples"):
        load_csv(write(tmp_path, header, counter))
    found = load_csv(write(tmp_path, f"// Sample rate: 50.0Hz\n{header}", counter))
    assert set(np.diff(found.stamps)) == {SECOND // 50}


@pytest.mark.parametrize(
    ("gyro", "accel", "factors"),
    [
        ("Gyroscope {} (deg/s)", "Accelerometer {} (g)", (180 / np.pi, 1 / GRAVITY)),
        ("g{}_dps", "a{}_mg", (180 / np.pi, 1000 / GRAVITY)),
        ("Gyro{} [°/s]", "Acc{} [m/s²]", (180 / np.pi, 1.0)),
        ("w_RS_S_{} [deg s^-1]", "a_RS_S_{} [ft/s^2]", (180 / np.pi, 1 / 0.3048)),
    ],
)
def test_a_headers_units_are_used_once_with_or_without_the_option(
    gyro, accel, factors, gyronet, tmp_path
):
    header = ",".join(["time", *(name.format(axis) for name in (gyro, accel) for axis in "xyz")])
    path = write(tmp_path, header, lambda _, t: (t,), IMU.samples * np.repeat(factors, 3))
    for options in ((), ("--gyro-unit", "deg/s")):
        gyronet("correct", path, "-o", tmp_path / "out.csv", *options)
        np.testing.assert_allclose(load_csv(tmp_path / "out.csv").samples, IMU.samples, rtol=1e-12)


@pytest.mark.parametrize(
    ("header", "times", "cause"),
    [
        (SHORT, lambda *_: (), "no time column"),
        ("", lambda *_: (), "no time"),
        (f"sample,{SHORT}", lambda n, _: (4 * n,), "counts samples"),
        (f"time,{SHORT}", lambda *_: ("1.7E+18",), "rounded"),
        (f"time,{SHORT}", lambda *_: (0,), "never stamped"),
        ("", split, "no fraction of a second"),
        (f"time,{SHORT}", lambda _, t: (-t,), "backward"),
        (f"time,{SHORT}", lambda *_: ("1e999999999",), "not a time"),
        (f"time,t,{SHORT}", lambda _, t: (t, t), "could each be the time"),
        ("time,gx [LSB],gy,gz,ax,ay,az", lambda _, t: (t,), "unscaled"),
        (f"time,{SHORT}", lambda _, t: (t // 10**8 * 10**8,), "only 80 of 400 .*repeated stamp"),
    ],
)
@pytest.mark.parametrize("command", ["inspect", "correct"])
def test_a_refusal_names_the_true_cause(header, times, cause, command, gyronet, tmp_path):
    output = ("-o", tmp_path / "out.csv") if command == "correct" else ()
    with pytest.raises(RecordingError, match=cause):
        gyronet(command, write(tmp_path, header, times), *output)
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("options", [(), ("--accel-unit", "g")])
def test_data_without_gravity_is_not_called_in_g(options, gyronet, tmp_path):
    imu = steady(20, accel=(0, 0, 0))
    swing = 1.3 * np.cos(np.outer(imu.seconds, [2.1, 1.3, 3.0]) + [1.5, 0, 1.5])
    path = tmp_path / "imu.csv"
    rows = np.column_stack([imu.seconds, imu.gyro, imu.accel + swing])
    np.savetxt(path, rows, delimiter=",")
    assert "remove gravity" in gyronet("inspect", path, *options)
    with pytest.raises(RecordingError, match="remove gravity"):
        gyronet("correct", path, "-o", tmp_path / "out.csv", *options)


@pytest.mark.parametrize("filling", [b"1", b"\0", b'"'])
def test_a_huge_file_without_line_breaks_is_refused_at_its_start(filling, tmp_path):
    with (tmp_path / "imu.csv").open("wb") as file:
        file.write(filling * 100_000)
        file.truncate(2**36)
    with pytest.raises(RecordingError, match="line 1: no line break"):
        load_csv(tmp_path / "imu.csv")


def test_a_table_past_the_limit_is_refused_before_it_is_read(gyronet, tmp_path, monkeypatch):
    monkeypatch.setattr(referenced, "MAX_REFERENCED_SAMPLES", 3000)
    path = save_csv(tmp_path / "imu.csv", flight(0, 60.0).imu)
    path.write_text(path.read_text().replace("1700000012000000000", "never reached"))
    with pytest.raises(RecordingError, match="over the limit of 3,000 samples"):
        gyronet("evaluate", path)


def test_scoring_one_of_many_runs_is_no_score_of_the_file(gyronet, tmp_path):
    with pytest.raises(RecordingError, match="time goes back 2 times"):
        gyronet("evaluate", save_csv(tmp_path / "imu.csv", ImuSeries.joined([IMU] * 3)))
