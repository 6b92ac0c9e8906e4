"""`gyronet adapt`: fine-tuning NET2 to a user's motion. It needs no torch."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gyronet_ros.displacement.novelty import PROTOTYPES, Familiarity, spectra
from gyronet_ros.errors import ModelError
from gyronet_ros.models.displacement import (
    displacement_card,
    displacement_weights,
    load_displacement_model,
)
from gyronet_ros.models.store import (
    DISPLACEMENT,
    TORCHSCRIPT,
    check_storable,
    open_part,
    store_part,
)
from gyronet_ros.recordings.referenced import Referenced
from gyronet_ros.training.displacement.errors import Errors, rms, tuned
from gyronet_ros.training.displacement.examples import Examples

USEFUL = 0.7  # of the error of standing still


def adapt_displacement_part(
    base: str,
    recordings: Sequence[Referenced],
    provenance: Mapping[str, Any],
    output: Path,
    seed: int = 0,
) -> dict[str, Any]:
    """Stores the adapted part in `output` and returns its card."""
    model = load_displacement_model(base)
    if not model.familiarity:
        raise ModelError("a file from TLIO can't be adapted; train a model of your own instead")
    check_storable(output / DISPLACEMENT)
    errors = Errors.of(model, recordings)
    (adapted, before, after), still = tuned(model, errors, False, seed), rms(errors.truths)
    if min(before, after) > USEFUL * still:
        raise ModelError(
            f"nothing stored: {base} is of no use for this motion. Fine-tuned, its error is "
            f"{min(before, after):.2f} m, and that of standing still {still:.2f} m; use "
            "`gyronet train displacement`"
        )

    # The covariance is now calibrated on this motion, so it is familiar.
    found = []
    for recording in recordings:
        examples = Examples.of(recording, model.spec.period, model.gravity)
        ends = examples.update_rows(model.spec)
        ends = ends[:: len(ends) * len(recordings) // PROTOTYPES + 1]
        found.append(spectra(examples.windows(model.spec, ends)[0], model.spec.rate))
    prototypes = np.vstack([*found, model.familiarity.prototypes])[: 4 * PROTOTYPES]
    adapted = replace(adapted, familiarity=Familiarity(prototypes, model.familiarity.radius))

    scores = {"standing still": still, "before": before, "fine-tuned": after}
    kept = "covariance alone" if adapted.net2 is model.net2 else "NET2 and covariance"
    adaptation = {
        **provenance,
        "content": kept,
        "scores": {"held_out_error_m": {name: round(x, 4) for name, x in scores.items()}},
    }
    part = open_part(base, DISPLACEMENT)
    card = {**part.card, **displacement_card(adapted)}
    card["adaptations"] = [*card.get("adaptations", []), adaptation]
    copy_network = partial(shutil.copyfile, part.verified(TORCHSCRIPT))
    store_part(output / DISPLACEMENT, card, displacement_weights(adapted), copy_network)
    return adaptation
