"""What the pose rests on just now, and what is wrong with each aid, in words."""

import enum

from gyronet_ros.ekf.aiding import Channel
from gyronet_ros.ekf.filter import Ekf
from gyronet_ros.ekf.position_aid import PositionAid
from gyronet_ros.ekf.rolling import Rolling
from gyronet_ros.ekf.watch import Fault
from gyronet_ros.imu.kalman import VELOCITY
from gyronet_ros.imu.samples import SECOND

COASTING_LIMIT = 2.0  # m/s, 1 sigma
JUMP_REMEMBERED = 5 * SECOND


class Mode(enum.Enum):
    AIDED = "aided"
    BRIDGING = "bridging"
    UNAIDED = "unaided"  # By displacements and rests, with no aid so far.
    LOST = "lost"


def mode(ekf: Ekf) -> Mode:
    if ekf.aids_in_use:
        return Mode.AIDED
    if not ekf.aiding.last_used():
        return Mode.UNAIDED if ekf.held else Mode.LOST
    coasting = ekf.state.block(VELOCITY).trace() < COASTING_LIMIT**2
    return Mode.BRIDGING if ekf.held or coasting else Mode.LOST


def seconds_unaided(ekf: Ekf) -> float:
    aid = ekf.aiding.last_used()
    return (ekf.stamp - aid.fused_at) / SECOND if aid and aid.fused_at is not None else 0.0


def summary(ekf: Ekf, law_in_use: bool) -> str:
    now, seconds = mode(ekf), seconds_unaided(ekf)
    if now is Mode.AIDED:
        return f"aided by {', '.join(aid.source.name for aid in ekf.aids_in_use)}"
    if now is Mode.LOST:
        since = f"no aid for {seconds:.0f} s, and " if seconds else ""
        return f"lost: {since}nothing holds the velocity"
    source = "the vehicle's law" if law_in_use else "the displacement model"
    source = "rest" if ekf.at_rest else source if ekf.displaced else "the IMU alone"
    source = "the rolling model" if ekf.rolls and not ekf.at_rest else source
    return f"bridging for {seconds:.0f} s, on {source}" if now is Mode.BRIDGING else ""


def aid_problems(ekf: Ekf) -> list[str]:
    problems = [
        f"{channel.source.name} {problem}"
        for channel in ekf.aiding.channels
        if (problem := _problem(ekf, channel))
    ]
    if ekf.aids_in_use and (warning := ekf.second_opinion.warning(ekf.stamp)):
        problems.append(warning)
    return problems


def aid_values(channel: Channel) -> dict[str, object]:
    aid, counts = channel.aid, {x: channel.counts[x] for x in ("fused", "late", "set aside")}
    if not aid:
        return dict(counts)
    return counts | {
        "mounting": "given" if channel.source.mounting else "assumed",
        "jitter_m": f"{aid.noise.jitter[0] ** 0.5:.3f}",
        "clock_offset_s": f"{aid.delay:.3f}",
    }


def rolling_values(rolling: Rolling) -> dict[str, object]:
    forward = (
        "{:.3f} {:.3f} {:.3f}".format(*rolling.update.forward) if rolling.update else "unknown"
    )
    return {"rolls": rolling.check.rolls, "forward_in_imu": forward}


def _problem(ekf: Ekf, channel: Channel) -> str:
    fault, aid = ekf.aiding.fault(channel, ekf.stamp), channel.aid
    if channel.heard_at is None:
        return "has sent nothing yet"
    if aid and aid.mirrored and fault is not Fault.SILENT:
        return (
            "turns against the gyro: check the sign of the gyro's vertical axis, and the mountings"
        )
    if fault in (Fault.RUNAWAY, Fault.JUMPING) and not channel.source.mounting:
        return f"is set aside: it {fault.value}; or it isn't mounted as the IMU is"
    if fault:
        return f"is set aside: it {fault.value}"
    if isinstance(aid, PositionAid) and aid.search:
        return "has yet to show the heading: speed up, brake or turn"
    if aid and aid.jump and ekf.stamp - aid.jump[0] < JUMP_REMEMBERED:
        return f"jumped by {aid.jump[1]:.1f} m, which is set aside"
    return ""
