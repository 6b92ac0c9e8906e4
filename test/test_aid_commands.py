"""Aids on the command line: tables, a bag's topics, and saving what they have taught."""

import numpy as np
import pytest
from aided import ELSEWHERE, FLIGHT, drive, fixes, twists, vio, without
from support import BagBuilder, flight, load_tum, save_csv, trajectory_scores

from gyronet_ros.ekf.geodesy import LocalPlane
from gyronet_ros.errors import GyronetError, ModelError
from gyronet_ros.imu.mounting import Mounting
from gyronet_ros.imu.poses import PoseSeries
from gyronet_ros.imu.rotations import quaternion
from gyronet_ros.imu.samples import SECOND
from gyronet_ros.recordings.aids import read_aid
from gyronet_ros.recordings.text_files import write_tum

CAR, ANTENNA = drive(45), "-0.8 0.2 1.2 0 0 0"
METRES_A_DEGREE = np.array([78_846.8, 111_131.8])  # East and north, at 45 degrees on WGS 84.


def save_table(path, readings):
    write_tum(path, ((each.stamp, each.values) for each in readings))
    return path


@pytest.fixture
def odometry(gyronet, tmp_path):
    def command(source, *arguments):
        source = source if hasattr(source, "name") else save_csv(tmp_path / "imu.csv", source)
        said = gyronet("odometry", source, *arguments, "-o", tmp_path / "out.tum")
        return *load_tum(tmp_path / "out.tum"), said

    return command


def in_aids_frame(stamps):
    return CAR.truth.at(stamps)[0].positions @ ELSEWHERE.rotation_base_imu.T + ELSEWHERE.imu_in_base


def test_a_pose_table_with_missing_rows_needs_no_model(odometry, tmp_path):
    table = save_table(tmp_path / "vio.tum", without(vio(FLIGHT), 25, 33))
    stamps, poses, said = odometry(FLIGHT.imu, "--aid", table)
    assert trajectory_scores(stamps, poses, FLIGHT.truth).ate < 0.5
    assert "bridging for 7 s" in said
    assert "at 26.0 s vio.tum is set aside: it has stopped" in said


def test_the_global_pose_takes_in_what_a_returning_aid_says_of_the_outage(odometry, tmp_path):
    table = save_table(tmp_path / "vio.tum", without(vio(FLIGHT), 25, 38))
    smooth, stepping = (odometry(FLIGHT.imu, "--aid", table, *x)[1] for x in ((), ("--global",)))
    steps = [np.linalg.norm(np.diff(x[:, :3], axis=0), axis=1).max() for x in (smooth, stepping)]
    assert steps[0] < 0.1 < steps[1]


def test_with_a_table_of_positions_the_output_is_in_its_frame(odometry, tmp_path):
    rows = [f"{x.stamp / 1e9:.3f},{','.join(map(str, x.values))}" for x in fixes(CAR, 1, ANTENNA)]
    (tmp_path / "gnss.csv").write_text("\n".join(["time,x,y,z", *rows]))
    stamps, poses, _ = odometry(CAR.imu, "--aid", tmp_path / "gnss.csv", "--aid-mounting", ANTENNA)
    errors = np.linalg.norm(poses[:, :3] - in_aids_frame(stamps), axis=1)
    assert errors.max() < 5  # Until the heading is found, it may be off by a second's way.
    assert errors[1000:].max() < 0.4


@pytest.mark.parametrize(
    "text",
    [
        "10,1,2,3\n11,1,2,4\n12,1,2,5\n72,1,2,6\n",
        "10000000000,1,2,3\n11000000000,1,2,4\n12000000000,1,2,5\n72000000000,1,2,6\n",
        "My drive\nZ;Time [ms];X;Y\n\n3,0;10000;1;2\n4;11000;1;2\n6;72000;1;2\n5;12000;1;2\n",
        "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m]\n"
        "10000000000,1,2,3\n11000000000,1,2,4\n12000000000,1,2,5\n72000000000,1,2,6\n",
        "time east north up fix\n10 1 2 3 1\n11 1 2 4 1\n12 1 2 5 1\n72 1 2 6 1\n",
    ],
)
def test_positions_at_1_hz_as_people_save_them(text, tmp_path):
    (tmp_path / "aid.csv").write_text(text)
    readings = read_aid(tmp_path / "aid.csv", LocalPlane())
    assert [each.stamp / SECOND for each in readings] == [10, 11, 12, 72]
    assert [each.values.tolist() for each in readings] == [[1, 2, z] for z in (3, 4, 5, 6)]


def test_latitudes_are_never_taken_for_metres(tmp_path):
    (tmp_path / "aid.csv").write_text("time,lat,lon,alt\n1,0,0,0\n2,45,7,0\n3,45.001,7.001,2\n")
    readings = read_aid(tmp_path / "aid.csv", LocalPlane())
    assert readings[0].null
    np.testing.assert_allclose(readings[2].values, [*METRES_A_DEGREE / 1000, 2], atol=0.01)


def add_aid(bag, readings, topic, kind, frame):
    for stamp, _, values, _ in readings:
        header, spread = bag.header(stamp, frame), np.zeros(36)
        if kind.endswith("NavSatFix"):
            longitude, latitude = [7, 45] + values[:2] / METRES_A_DEGREE
            fixed = bag.new("sensor_msgs/NavSatStatus", 0, 1)
            message = bag.new(kind, header, fixed, latitude, longitude, values[2], spread[:9], 0)
        else:
            parts = (bag.new("geometry_msgs/Vector3", *x) for x in values.reshape(2, 3))
            twist = bag.new("geometry_msgs/Twist", *parts)
            with_covariance = bag.new("geometry_msgs/TwistWithCovariance", twist, spread)
            if kind.endswith("Odometry"):  # One that fills in no pose.
                origin = (
                    bag.new("geometry_msgs/Point", 0.0, 0.0, 0.0),
                    bag._quaternion([0, 0, 0, 1.0]),
                )
                pose = bag.new(
                    "geometry_msgs/PoseWithCovariance",
                    bag.new("geometry_msgs/Pose", *origin),
                    spread,
                )
                message = bag.new(kind, bag.header(stamp, "odom"), frame, pose, with_covariance)
            else:
                message = bag.new(kind, header, with_covariance if "Covariance" in kind else twist)
        bag.add(topic, stamp, message)
    return bag


def with_frames(bag, **poses):
    """Each frame's pose in the IMU's, through a base that both hang on."""
    imu, links = Mounting.parse("0.2 0.1 0.3 3.14 0 1"), []
    for name, pose in {"imu4": "", **poses}.items():
        pose = Mounting.parse(pose).then(imu)
        links.append(
            bag.transform(
                0, "base_link", name, pose.imu_in_base, quaternion(pose.rotation_base_imu)
            )
        )
    return bag.add("/tf_static", CAR.imu.stamps[0], bag.new("tf2_msgs/TFMessage", links))


def car_bag(path, kind="geometry_msgs/TwistStamped"):
    axle = "-1 0 -0.3 0 0 1.57"
    bag = with_frames(BagBuilder(path).imu(CAR.imu), gps=ANTENNA, axle=axle)
    add_aid(bag, twists(CAR, mounting=axle), "/wheels", kind, "axle")
    return add_aid(bag, fixes(CAR, 2, ANTENNA), "/fix", "sensor_msgs/NavSatFix", "gps").write()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("bag", "geometry_msgs/TwistStamped"),
        ("ros1.bag", "geometry_msgs/TwistWithCovarianceStamped"),
        ("bag", "nav_msgs/Odometry"),
    ],
)
def test_wheels_and_gnss_from_a_bag_with_its_lever_arms(odometry, tmp_path, name, kind):
    aids = "--aid", "/wheels", "--aid", "fix", "--datum", "45 7 0"
    stamps, poses, said = odometry(car_bag(tmp_path / name, kind), *aids)
    assert np.linalg.norm(poses[:, :3] - in_aids_frame(stamps), axis=1)[600:].max() < 0.3
    assert "set aside" not in said


@pytest.mark.parametrize(
    "kind",
    ["nav_msgs/Odometry", "geometry_msgs/PoseStamped", "geometry_msgs/PoseWithCovarianceStamped"],
)
def test_a_bags_poses_in_the_map(odometry, tmp_path, kind):
    readings = vio(FLIGHT)[:400]
    poses = PoseSeries.usable(*(np.array(x) for x in list(zip(*readings, strict=True))[::2]))
    bag = BagBuilder(tmp_path / "bag").imu(FLIGHT.imu[:1000]).poses(poses, "/slam", kind).write()
    stamps, found, _ = odometry(bag, "--aid", "/slam")
    assert np.linalg.norm(found[:-2, :3] - poses.at(stamps[:-2])[0].positions, axis=1).max() < 0.15


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((), "needs an aid or a model"),
        (("--aid", "nowhere.tum"), "doesn't exist"),
        (("--aid", "old.tum"), "must be on one clock"),
        (("--aid", "wide.tum"), "has 6 columns"),
        (("--aid", "out.tum"), "is part of the input"),
        (("--aid", "vio.tum", "--aid-mounting", "1 2"), "a mounting is"),
        (("--aid", "vio.tum", "--datum", "100 7 0"), "datum is"),
        (("--model", "demo", "--save-model", "m"), "at least once"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(odometry, tmp_path, monkeypatch, arguments, says):
    monkeypatch.chdir(tmp_path)
    save_table(tmp_path / "old.tum", [x._replace(stamp=x.stamp // 2) for x in vio(FLIGHT)])
    save_table(tmp_path / "wide.tum", [x._replace(values=x.values[:5]) for x in vio(FLIGHT)])
    before = [save_table(tmp_path / x, vio(FLIGHT)).read_text() for x in ("vio.tum", "out.tum")]
    with pytest.raises(GyronetError, match=says):
        odometry(FLIGHT.imu[:400], *arguments)
    assert (tmp_path / "out.tum").read_text() == before[1]


def test_a_saved_law_gives_odometry_on_another_flight_with_no_aid(odometry, tmp_path):
    table, folder = save_table(tmp_path / "vio.tum", vio(FLIGHT)), tmp_path / "mine"
    learning = "--aid", table, "--save-model", folder
    with pytest.raises(ModelError, match="nothing stored"):
        odometry(FLIGHT.imu[:300], *learning)
    assert not folder.exists()
    odometry(FLIGHT.imu, *learning, "--gyro-model", "demo")
    assert {part.name for part in folder.iterdir()} == {"gyro", "vehicle"}
    other = flight(5, 40.0, 50.0)
    stamps, poses, _ = odometry(other.imu, "--model", folder)
    still = trajectory_scores(stamps, poses * [0, 0, 0, 1, 1, 1, 1], other.truth)
    assert trajectory_scores(stamps, poses, other.truth).rte5 < 0.3 * still.rte5

    with pytest.raises(ModelError, match="a gyro part that isn't in use"):
        odometry(FLIGHT.imu, *learning)
    odometry(FLIGHT.imu, *learning, "--model", folder)
