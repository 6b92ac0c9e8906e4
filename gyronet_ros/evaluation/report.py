"""The results of `gyronet evaluate` as text, JSON, and one self-contained HTML page."""

import base64
import io
import json
from dataclasses import dataclass, field
from html import escape
from itertools import zip_longest
from typing import Any

from gyronet_ros.evaluation.attitude_suite import suite_table
from gyronet_ros.evaluation.gyro_evaluation import GyroResult, gyro_tables
from gyronet_ros.evaluation.odometry_evaluation import OdometryResult, odometry_tables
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

    def tables(self) -> list[Table]:
        gyro = gyro_tables(self.gyro) if self.gyro else []
        if self.folders:
            scores = [result.scores for result in self.gyro]
            table = suite_table(list(zip(self.folders, scores, strict=True)))
            gyro = [table] if len(self.gyro) > MOST_COLUMNS else [*gyro, table]
        return gyro + (odometry_tables(self.odometry) if self.odometry else [])

    def text(self) -> str:
        return "\n".join(table.text() for table in self.tables())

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
        return json.dumps(content, indent=2) + "\n"

    def html(self) -> str:
        from gyronet_ros.evaluation.plots import flight_figure

        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f"<title>{escape(self.title)}</title>",
            f"<style>{STYLE}</style><h1>{escape(self.title)}</h1>",
        ]
        for table in self.tables():
            parts.append(f"<h2>{escape(table.title)}</h2><table>")
            for index, row in enumerate(table.cells()):
                tag = "td" if index else "th"
                parts.append(f"<tr>{''.join(f'<{tag}>{escape(x)}</{tag}>' for x in row)}</tr>")
            parts.append("</table>")
        for gyro, odometry in zip_longest(self.gyro, self.odometry):
            name, image = (gyro or odometry).name, io.BytesIO()
            flight_figure(name, gyro, odometry.paths if odometry else None).savefig(
                image, format="png"
            )
            source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
            parts.append(f'<p><img alt="{escape(name)}" src="{source}"></p>')
        return "\n".join([*parts, "</html>\n"])
