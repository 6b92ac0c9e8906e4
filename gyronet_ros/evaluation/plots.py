"""Figures, drawn without a display."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gyronet_ros.evaluation.allan import AllanDeviation
from gyronet_ros.evaluation.error_series import QUANTITIES, ErrorSeries
from gyronet_ros.evaluation.gyro_evaluation import GyroResult
from gyronet_ros.files import replacing

ERROR_RANGE = (0.05, 200.0)  # degrees


def flight_figure(
    name: str,
    gyro: GyroResult | None,
    paths: Mapping[str, np.ndarray] | None,
    bridging: np.ndarray | None = None,
) -> Figure:
    panels = bool(gyro) + bool(paths)
    figure = Figure(figsize=(5.5 * panels, 4.0), layout="constrained")
    figure.suptitle(name, parse_math=False)
    if gyro:
        _draw_errors(figure.add_subplot(1, panels, 1), gyro)
    if paths:
        _draw_paths(figure.add_subplot(1, panels, panels), paths, bridging)
    return figure


def errors_figure(title: str, series: ErrorSeries) -> Figure:
    figure = Figure(figsize=(11.0, 5.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid = figure.add_gridspec(len(QUANTITIES), 2)
    for index, quantity in enumerate(QUANTITIES):
        axes = figure.add_subplot(grid[index, 0])
        axes.fill_between(series.seconds, 3 * series.sigmas[:, index], alpha=0.2, label="3 sigma")
        axes.plot(series.seconds, series.errors[:, index], linewidth=1.2, label="/odom")
        if series.bridging.any():
            where, transform = series.bridging.tolist(), axes.get_xaxis_transform()
            axes.fill_between(
                series.seconds,
                1,
                where=where,
                transform=transform,
                color="tab:red",
                alpha=0.1,
                label="no aid",
            )
        axes.set(ylabel=quantity, ylim=(0, None))
        axes.grid(alpha=0.3)
    axes.set(xlabel="time, s")
    figure.axes[0].legend(fontsize="small", loc="upper left")
    _draw_paths(figure.add_subplot(grid[:, 1]), series.paths, series.bridging)
    return figure


def outage_figure(lengths: Sequence[int], errors: Mapping[str, Sequence[float | None]]) -> Figure:
    figure = Figure(figsize=(7.0, 4.0), layout="constrained")
    axes = figure.add_subplot()
    for method, values in errors.items():
        axes.loglog(lengths, np.array(values, dtype=float).clip(min=1e-3), "o-", label=method)
    axes.set(xlabel="length of the outage, s", ylabel="RMS error, m")
    axes.set_xticks(lengths, map(str, lengths))
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    return figure


def allan_figure(allan: AllanDeviation) -> Figure:
    figure = Figure(figsize=(11.0, 4.0), layout="constrained")
    for index, title in enumerate(("gyro, rad/s", "accelerometer, m/s²")):
        axes = figure.add_subplot(1, 2, index + 1)
        deviations = allan.deviations[:, 3 * index : 3 * index + 3].clip(min=1e-9)
        axes.loglog(allan.times, deviations, label=list("xyz"))
        axes.set(xlabel="averaging time, s", ylabel=f"Allan deviation of the {title}")
        axes.grid(which="both", alpha=0.3)
        axes.legend()
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=100)


def _draw_errors(axes: Axes, result: GyroResult) -> None:
    for method, errors in result.errors.items():
        if "orientation" not in method:
            label = f"{method}: AOE {result.scores[method]['aoe']:.2f}°"
            axes.semilogy(result.seconds, errors.clip(*ERROR_RANGE), label=label, linewidth=1.2)
    axes.set(xlabel="time, s", ylabel="error of the integrated gyro, degrees", ylim=ERROR_RANGE)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


def _draw_paths(axes: Axes, paths: Mapping[str, np.ndarray], bridging: np.ndarray | None) -> None:
    for method, positions in paths.items():
        colour = "black" if method == "truth" else None
        axes.plot(positions[:, 0], positions[:, 1], label=method, linewidth=1.2, color=colour)
    if bridging is not None and bridging.any():
        bridged = np.where(bridging[:, None], paths["/odom"], np.nan)
        axes.plot(*bridged.T[:2], label="/odom with no aid", linewidth=2.5, color="tab:red")
    axes.set(xlabel="x, m", ylabel="y, m")
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
