"""What both networks need from torch: a resumable loop, and their files."""

import hashlib
import io
import logging
import math
import pickle
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from gyronet_ros.errors import ModelError, SettingError
from gyronet_ros.files import real, replacing

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL = 20.0  # s
BAR = "{desc}: {percentage:3.0f}% of the training, {remaining} left{postfix}"


class Run(NamedTuple):
    """One of a command's equally long trainings, so that the time left is that of them all."""

    title: str = "all recordings"
    done: int = 0
    total: int = 1


def save_torchscript(network: nn.Module, path: Path) -> None:
    scripted = io.BytesIO()
    torch.jit.save(torch.jit.script(network.cpu().eval()), scripted)
    # The debug records hold the source text and the paths of the machine that trained it.
    with zipfile.ZipFile(scripted) as source, zipfile.ZipFile(path, "w") as target:
        for entry in source.infolist():
            if not entry.filename.endswith(".debug_pkl"):
                target.writestr(entry, source.read(entry))


def plain_weights(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.detach().cpu().numpy() for name, value in network.state_dict().items()}


def fingerprint(settings: object, arrays: Iterable[np.ndarray]) -> str:
    """Tells whether a checkpoint belongs to this training run."""
    digest = hashlib.sha256(repr(settings).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


@contextmanager
def checkpoint_folder(model: Path, part: str) -> Iterator[Path]:
    """Beside the model. It stays if training is interrupted, so that the same command resumes."""
    folder = real(model).with_name(f"{real(model).name}.{part}.checkpoint")
    yield folder
    for checkpoint in folder.glob("*.checkpoint"):
        checkpoint.unlink()
    with suppress(OSError):  # It is missing, or holds files that aren't ours.
        folder.rmdir()


def optimise(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    loss_at: Callable[[int, np.random.Generator], Tensor],
    steps: int,
    seed: int,
    checkpoint: Path | None,
    run: Run,
) -> None:
    """Warm-up, then cosine decay. Each step is seeded alone, so a resumed run ends the same."""
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    done = _resume(checkpoint, network, optimiser) if checkpoint and checkpoint.is_file() else 0
    saved_at = time.monotonic()
    network.train()
    total, before = run.total * steps, run.done * steps + done
    with tqdm(
        range(done, steps), run.title, total, initial=before, mininterval=1.0, bar_format=BAR
    ) as progress:
        for step in progress:
            random = np.random.default_rng([seed, step])
            torch.manual_seed(int(random.integers(2**31)))
            share = min(1.0, 20 * (step + 1) / steps) * 0.5 * (1 + math.cos(math.pi * step / steps))
            for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                group["lr"] = peak * share
            loss = loss_at(step, random)
            if not torch.isfinite(loss):
                raise SettingError(f"training diverged at step {step}; lower learning_rate")
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
            optimiser.step()
            progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
            due = time.monotonic() - saved_at >= CHECKPOINT_INTERVAL or step + 1 == steps
            if checkpoint and due:
                saved = io.BytesIO()  # torch's own writing hides a full disk in a RuntimeError.
                torch.save([step + 1, network.state_dict(), optimiser.state_dict()], saved)
                with replacing(checkpoint) as draft:
                    draft.write_bytes(saved.getvalue())
                saved_at = time.monotonic()
    network.eval()


def _resume(checkpoint: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    try:
        done, weights, moments = torch.load(checkpoint, map_location="cpu", weights_only=True)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    except (RuntimeError, ValueError, EOFError, OSError, pickle.UnpicklingError) as error:
        raise ModelError(f"can't resume from {checkpoint}; delete it to start over") from error
    logger.info("resuming after step %d", done)
    return int(done)
