"""No spelling of an output's path costs an input, in any command."""

import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import BagBuilder, flight, load_csv, save_csv

from gyronet_ros.errors import GyronetError, SettingError
from gyronet_ros.files import replacing, shipped

IMU = flight().imu[:700]
SPELLINGS = {
    "as it is": lambda name: name,
    "through a folder that doesn't exist": lambda name: f"new/../{name}",
    "through two": lambda name: f"new/er/../../{name}",
    "through a link to the folder": lambda name: f"here/{name}",
    "up from a link": lambda name: f"deep/../../../{name}",
    "from home": lambda name: f"~/../{name}",
}
MODEL = "--model model"
COMMANDS = [
    ("correct bag -o {}", "bag"),
    ("correct bag -o {}", "."),
    ("correct imu.csv -o {}", "bag"),
    ("correct imu.csv -o {}", "imu.csv"),
    ("correct flight -o {}", "imu.csv"),
    ("correct linked_bag -o {}", "bag"),
    ("correct imu1.csv -o {}", "vi1.csv"),
    (f"odometry linked_bag {MODEL} -o {{}}", "bag/bag.db3"),
    (f"odometry bag/bag.db3 {MODEL} -o {{}}", "bag/metadata.yaml"),
    (f"odometry imu.csv {MODEL} -o {{}}", "model/gyro/card.json"),
    (f"odometry imu.csv {MODEL} --imu-yaml imu.yaml -o {{}}", "imu.yaml"),
    ("inspect flight -o {}", "imu.csv"),
    ("evaluate imu.csv --reference poses.tum --json {}", "poses.tum"),
    ("evaluate flight --html {}", "imu.csv"),
    ("evaluate sim:0:5 --json report --html {}", "report"),
    (f"adapt imu.csv {MODEL} -o {{}}", "model"),
    ("adapt imu.csv --model linked_model -o {}", "model"),
    ("demo flight -o {}", "plots"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    BagBuilder(folder / "bag").imu(IMU).write()
    save_csv(folder / "imu.csv", IMU)
    np.savetxt(folder / "imu1.csv", np.ones((5, 16)), delimiter=",")
    shutil.copytree(shipped("models") / "demo", folder / "model")
    for name in ("bag/notes.txt", "vi1.csv", "imu.yaml", "poses.tum"):
        (folder / name).write_text("mine")
    links = {
        "here": ".",
        "deep": "flight/mav0/imu0",
        "flight/mav0/imu0/data.csv": "imu.csv",
        "flight/mav0/loop": "flight",
        "linked_bag/bag.db3": "bag/bag.db3",
        "linked_model/displacement": "model/displacement",
        "plots/demo.png": "imu.csv",
    }
    for link, target in links.items():
        (folder / link).parent.mkdir(parents=True, exist_ok=True)
        (folder / link).symlink_to(folder / target)
    return folder


def snapshot(folder):
    return {
        (place, name): os.lstat(os.path.join(place, name)).st_ino
        for place, folders, files in os.walk(folder)
        for name in folders + files
        if "home" not in Path(place, name).relative_to(folder).parts
    }


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("command", "victim"), COMMANDS)
def test_nothing_is_lost(command, victim, spelling, folder, gyronet, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder / "home"))
    before = snapshot(folder)
    with pytest.raises(SettingError, match=r"part of the input|never written over|two outputs"):
        gyronet(*command.format(SPELLINGS[spelling](victim)).split())
    assert snapshot(folder) == before


def test_any_spelling_of_a_free_name_is_written_where_it_leads(folder, gyronet, tmp_path):
    (tmp_path / "latest.csv").symlink_to(tmp_path / "run.csv")
    for _ in range(2):
        gyronet("correct", folder / "imu.csv", "-o", tmp_path / "new/../latest.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["latest.csv", "run.csv"]
    assert len(load_csv(tmp_path / "run.csv")) == len(IMU)


@pytest.mark.parametrize(
    "command",
    [
        "correct sim:0:5 -o out",
        "correct sim:0:5 -o out.csv",
        "evaluate sim:0:10 --html out",
        "train gyro sim:1:20 sim:2:20 --steps 1 --set folds=2 --set crop=256 -o out",
    ],
)
def test_a_full_disk_gets_one_line_and_leaves_nothing(command, gyronet, tmp_path, monkeypatch):
    if "train" in command:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    gyronet(*command.replace("out", "first").split())  # numba and matplotlib fill their caches.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(GyronetError, match="wasn't written"):
            gyronet(*command.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("first" in str(x.relative_to(tmp_path)) for x in tmp_path.rglob("*") if x.is_file())


def test_a_pipe_is_not_replaced_by_a_file(folder, gyronet, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(SettingError, match="device or a pipe"):
        gyronet("correct", folder / "imu.csv", "-o", tmp_path / "pipe.csv")


def test_a_folder_that_gains_a_file_during_the_work_is_kept(tmp_path):
    with pytest.raises(SettingError, match=r"notes\.txt"), replacing(tmp_path / "out") as draft:
        draft.mkdir()
        (tmp_path / "out").mkdir()
        (tmp_path / "out/notes.txt").write_text("mine")
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
