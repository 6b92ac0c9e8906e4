"""The results of `gyronet evaluate` as text, JSON, and one self-contained HTML page."""

import base64
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from gyronet_ros.evaluation import verdict
from gyronet_ros.evaluation.attitude_suite import suite_table
from gyronet_ros.evaluation.gyro_evaluation import GyroResult, gyro_tables
from gyronet_ros.evaluation.odometry_evaluation import OdometryResult, odometry_tables
from gyronet_ros.evaluation.outages import (
    LENGTHS,
    OutageResult,
    outage_tables,
    pooled,
    share_inside,
)
from gyronet_ros.evaluation.tables import Table, mean_scores

MOST_COLUMNS = 20  # With more recordings, only JSON has the scores of each.
STYLE = """body{font-family:sans-serif;max-width:72em;margin:2em auto;padding:0 1em}
table{border-collapse:collapse}td,th{border:1px solid #ccc;padding:.3em .6em}img{max-width:100%}"""


@dataclass
class Report:
    title: str
    gyro: list[GyroResult] = field(default_factory=list)
    odometry: list[OdometryResult] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # That each of `gyro` lies in.
    outages: list[OutageResult] = field(default_factory=list)

    def verdict(self) -> list[str]:
        sentences = [
            verdict.gyro_verdict(self.gyro) if self.gyro else "",
            verdict.odometry_verdict(self.odometry) if self.odometry else "",
            verdict.outage_verdict(self.outages) if self.outages else "",
        ]
        return list(filter(None, sentences))

    def metrics(self) -> dict[str, str]:
        odometry = verdict.ODOMETRY_METRICS if self.odometry or self.outages else {}
        gyro = verdict.GYRO_METRICS if self.gyro else {}
        return gyro | odometry | (verdict.OUTAGE_METRICS if self.outages else {})

    def tables(self) -> list[Table]:
        gyro = gyro_tables(self.gyro) if self.gyro else []
        if self.folders:
            scores = [result.scores for result in self.gyro]
            table = suite_table(list(zip(self.folders, scores, strict=True)))
            gyro = [table] if len(self.gyro) > MOST_COLUMNS else [*gyro, table]
        odometry = odometry_tables(self.odometry) if self.odometry else []
        return gyro + odometry + (outage_tables(self.outages) if self.outages else [])

    def text(self) -> str:
        metrics = [f"{name}: {meaning}" for name, meaning in self.metrics().items()]
        return "\n".join([*self.verdict(), "", *(each.text() for each in self.tables()), *metrics])

    def json(self) -> str:
        content: dict[str, Any] = {}
        for part, results in (("gyro", self.gyro), ("odometry", self.odometry)):
            if results:
                each = [{"name": result.name, "scores": result.scores} for result in results]
                content[part] = {
                    "mean": mean_scores([x.scores for x in results]),
                    "recordings": each,
                }
        for index, result in enumerate(self.odometry):
            content["odometry"]["recordings"][index]["coverage_percent"] = result.coverage
        if self.outages:
            content["outages"] = {
                "lengths_s": LENGTHS,
                "rms_error_m": pooled(self.outages),
                "inside_3_sigma_percent": share_inside(self.outages),
                "recordings": [
                    {"name": x.name, "aid": x.aid, "rms_error_m": pooled([x]), "aided": x.aided}
                    for x in self.outages
                ],
            }
        return json.dumps(content, indent=2) + "\n"

    def html(self) -> str:
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f"<title>{escape(self.title)}</title>",
            f"<style>{STYLE}</style><h1>{escape(self.title)}</h1>",
            *(f"<p><b>{escape(sentence)}</b></p>" for sentence in self.verdict()),
        ]
        for table in self.tables():
            parts.append(f"<h2>{escape(table.title)}</h2><table>")
            for index, row in enumerate(table.cells()):
                tag = "td" if index else "th"
                parts.append(f"<tr>{''.join(f'<{tag}>{escape(x)}</{tag}>' for x in row)}</tr>")
            parts.append("</table>")
        parts.append("<h2>What the metrics mean</h2><dl>")
        parts += [f"<dt>{escape(x)}</dt><dd>{escape(y)}</dd>" for x, y in self.metrics().items()]
        parts.append("</dl>")
        for name, figure in self._figures():
            image = io.BytesIO()
            figure.savefig(image, format="png")
            source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
            parts.append(f'<p><img alt="{escape(name)}" src="{source}"></p>')
        return "\n".join([*parts, "</html>\n"])

    def _figures(self) -> Iterator[tuple[str, Any]]:
        from gyronet_ros.evaluation.plots import errors_figure, flight_figure, outage_figure

        if self.outages:
            yield "outages", outage_figure(LENGTHS, pooled(self.outages))
        both = len(self.gyro) == len(self.odometry)  # Some references give no attitude.
        for gyro in () if both else self.gyro:
            yield gyro.name, flight_figure(gyro.name, gyro, None)
        for index, odometry in enumerate(self.odometry):
            name = odometry.name
            yield name, flight_figure(name, self.gyro[index] if both else None, odometry.paths)
            yield name, errors_figure(f"{name}, from the IMU alone", odometry.series)
        for each in self.outages:
            yield each.name, errors_figure(f"{each.name}, aided by {each.aid}", each.series)
