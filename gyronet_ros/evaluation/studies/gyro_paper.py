"""The Gyro-Net paper's tables and ablation under its protocol: 50 s of each training sequence."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gyronet_ros.evaluation.gyro_evaluation import (
    ATTITUDE,
    CLEAN,
    FIXED,
    RAW,
    gyro_tables,
    score_gyro,
)
from gyronet_ros.evaluation.studies.connections import network_outputs
from gyronet_ros.evaluation.studies.denoise_imu import PlainNet
from gyronet_ros.evaluation.studies.workbench import Workbench
from gyronet_ros.evaluation.tables import Table
from gyronet_ros.gyro.model import GyroModel
from gyronet_ros.gyro.series import clean_series
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.config import load_config
from gyronet_ros.training.gyro.bias_prior import fit_bias_prior
from gyronet_ros.training.gyro.calibration import fit_calibration
from gyronet_ros.training.gyro.fit import GyroTraining, train_gyro_net
from gyronet_ros.training.gyro.network import GyroNet
from gyronet_ros.training.optimisation import plain_weights

TRAINING_SPAN = 50.0  # s
GYRO_NET = "semi-dense, both losses (Gyro-Net)"
VARIANTS: dict[str, tuple[type[GyroNet], bool]] = {
    "plain, relative loss (Denoise-IMU)": (PlainNet, False),
    "plain, both losses": (PlainNet, True),
    "semi-dense, relative loss": (GyroNet, False),
    GYRO_NET: (GyroNet, True),
}


def tables(bench: Workbench) -> Iterator[Table]:
    for name in ("euroc", "tumvi_raw"):
        config = load_config(name)
        settings = GyroTraining.from_mapping(config.gyro)
        training = [_first_seconds(recording) for recording in bench.recordings(config.recordings)]
        calibration, offsets = fit_calibration(training, settings.longest_span)
        calibration = replace(calibration, offset=settings.offset_share * calibration.offset)
        networks = {}
        for label, (kind, absolute) in VARIANTS.items():
            own = settings if absolute else replace(settings, absolute_weight=0.0)
            checkpoints = bench.work / kind.__name__
            networks[label] = train_gyro_net(training, calibration, own, "cpu", checkpoints, kind)
        prior = fit_bias_prior(training, calibration.matrix, offsets)
        timing = (training[0].imu.rate, settings.pooling, settings.smoothing)
        model = GyroModel(plain_weights(networks[GYRO_NET]), *timing, prior, calibration)

        results = []
        for recording in bench.recordings(config.test):
            rates = {RAW: recording.imu.gyro, FIXED: calibration.apply(recording.imu.gyro)}
            rates |= {label: _unsteadied(net, model, recording) for label, net in networks.items()}
            cleaned = clean_series(recording.imu, model)
            rates |= {
                f"+ smoothing ({CLEAN})": cleaned.clean,
                f"+ tracker ({ATTITUDE})": cleaned.tracked,
            }
            results.append(score_gyro(recording, rates, {}))
        for table in gyro_tables(results):
            yield replace(table, title=f"{name}: {table.title}")


def _first_seconds(recording: Referenced) -> Referenced:
    first = int(np.argmax(recording.known))
    return recording[first : first + round(TRAINING_SPAN * recording.imu.rate)]


def _unsteadied(network: GyroNet, model: GyroModel, recording: Referenced) -> np.ndarray:
    """The network's own output, which is what the paper scores."""
    matrix = network.calibration.detach().double().numpy()
    return np.asarray(recording.imu.gyro @ matrix.T + network_outputs(network, model, recording))
