"""A calibration as tables and as a figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gyronet_ros.evaluation.tables import Cell, Table
from gyronet_ros.training.calibration.parameters import COUNT, calibrations
from gyronet_ros.training.calibration.stretches import STEP, Stretch
from gyronet_ros.training.calibration.validation import Validated

# Each row's three parameters, and the factor to its unit.
ROWS = {
    "gyro scale, %": ((0, 1, 2), 100.0),
    "gyro skew (yz, xz, xy), %": ((5, 4, 3), 100.0),
    "gyro bias, deg/s": ((15, 16, 17), 180 / np.pi),
    "accelerometer scale, %": ((6, 10, 14), 100.0),
    "accelerometer, from the next axis, %": ((7, 11, 12), 100.0),
    "accelerometer, from the axis before, %": ((8, 9, 13), 100.0),
    "accelerometer bias, m/s^2": ((18, 19, 20), 1.0),
}


def tables(found: Validated) -> list[Table]:
    def cell(index: int, unit: float) -> str:
        if not found.values[index]:
            return "left alone" if found.shown[index] else "not shown"
        return f"{unit * found.values[index]:+.3f} ± {unit * found.sigmas[index]:.3f}"

    rows = {name: [cell(index, unit) for index in own] for name, (own, unit) in ROWS.items()}
    misfits: dict[str, list[Cell]] = {
        f"{name} (kept)" if name == found.content else name: [
            f"{x:.0f}" for x in (*each, each.sum())
        ]
        for name, each in found.misfits.items()
    }
    quarters = [f"part {number + 1}" for number in range(len(found.by_fold))]
    return [
        Table("Corrections of the scales, and the biases, with 1 sigma", list("xyz"), rows),
        Table("Misfit of each part when it is held out, chi-square", [*quarters, "sum"], misfits),
    ]


def figure(found: Validated, stretches: Sequence[Stretch]) -> Figure:
    whole = Figure(figsize=(13.0, 6.5), layout="constrained")
    panels = whole.subplot_mosaic([["values", "sides"], ["values", "gravity"]])
    order = [index for own, _ in ROWS.values() for index in own]
    units, places = np.repeat([unit for _, unit in ROWS.values()], 3), np.arange(COUNT)
    axes = panels["values"]
    axes.plot((found.by_fold[:, order] * units).T, places, "|", color="grey")
    values, sigmas = found.values[order] * units, found.sigmas[order] * units
    axes.errorbar(values, places, xerr=sigmas, fmt="o", markersize=3)
    axes.set_yticks(places, [f"{name}: {axis}" for name in ROWS for axis in "xyz"], size="small")
    axes.set(title="Stored, with 1 sigma; in grey, without each part", ylim=(COUNT, -1))
    axes.grid(alpha=0.3)

    ups = np.vstack([each.attitudes[:, 2] for each in stretches])
    sides = np.bincount(np.hstack([ups, -ups]).argmax(axis=1), minlength=6) * STEP
    panels["sides"].bar([f"{sign}{axis}" for sign in "+-" for axis in "xyz"], sides)
    panels["sides"].set(title="Which axis pointed up", ylabel="s")

    forces = np.vstack(
        [each.imu.accel[1:].reshape(len(each), -1, 3).mean(axis=1) for each in stretches]
    )
    corrected = calibrations(found.values)[1].apply(forces)
    for label, each in (("raw", forces), ("calibrated", corrected)):
        sizes = np.linalg.norm(each, axis=1)
        panels["gravity"].hist(sizes, 90, range=(7.5, 12.0), histtype="step", label=label)
    panels["gravity"].set(title="What gravity reads, motion included", xlabel="m/s²")
    panels["gravity"].legend()
    return whole
