"""Fitting the rolling network, by the likelihood of all that it says. It needs no torch."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from gyronet_ros.displacement.adam import Adam
from gyronet_ros.ekf.rolling_network import RollingNetwork
from gyronet_ros.training.rolling.examples import Examples

BATCH, LEARNING_RATE, WEIGHT_DECAY = 256, 1e-2, 0.1
FREEDOM = 5.0  # of Student's t, as skids and bumps are rare and large
CHOICES = 3.0  # The weight of the two odds, against the sizes'.
FLOOR = 0.01  # of any sigma


def fit_rolling_network(
    start: RollingNetwork, examples: Examples, steps: int, random: np.random.Generator
) -> RollingNetwork:
    optimiser = Adam(start.weights, WEIGHT_DECAY)
    for step in range(steps):
        chosen = random.integers(len(examples.inputs), size=BATCH)
        network = replace(start, weights=optimiser.weights)
        batch = Examples(examples.inputs[chosen], examples.targets[chosen])
        optimiser.step(gradients(network, batch), LEARNING_RATE * (1 - step / steps))
    return replace(start, weights=optimiser.weights)


def loss(network: RollingNetwork, examples: Examples) -> float:
    """The mean negative log likelihood."""
    outputs, targets = network.outputs(examples.inputs), examples.targets
    choices = np.logaddexp(0.0, outputs[:, :2]) - targets[:, :2] * outputs[:, :2]
    errors, variances = _errors(outputs, targets)
    sizes = np.log(variances) + (FREEDOM + 1) * np.log1p(errors**2 / variances / FREEDOM)
    return float((CHOICES * np.nansum(choices) + 0.5 * np.nansum(sizes)) / len(outputs))


def gradients(network: RollingNetwork, examples: Examples) -> dict[str, np.ndarray]:
    (inputs, targets), outputs = examples, network.outputs(examples.inputs)
    errors, variances = _errors(outputs, targets)
    pulls = (FREEDOM + 1) * errors / (FREEDOM * variances + errors**2)
    outer = np.empty_like(outputs)
    outer[:, :2], outer[:, 2] = CHOICES * (expit(outputs[:, :2]) - targets[:, :2]), -pulls[:, 0]
    outer[:, 3:] = (1.0 - pulls * errors) * (1.0 - FLOOR**2 / variances)
    outer, hidden = np.nan_to_num(outer) / len(inputs), network.hidden(inputs)
    inner = outer @ network.weights["output"].T * (1 - hidden**2)
    return {
        "hidden": inputs.T @ inner,
        "hidden_bias": inner.sum(axis=0),
        "output": hidden.T @ outer,
        "output_bias": outer.sum(axis=0),
    }


def _errors(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    errors = np.column_stack([targets[:, 2] - outputs[:, 2], targets[:, 4:]])
    return errors, np.exp(2 * outputs[:, 3:]) + FLOOR**2
