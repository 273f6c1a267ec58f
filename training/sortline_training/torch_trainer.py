"""The PyTorch training loop, with weight averaging, TensorBoard logs and checkpoints."""

import copy
import logging
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from rich.console import Console
from rich.progress import track
from tensorboardX import SummaryWriter  # torch.utils.tensorboard would import TensorFlow
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

REPORT_INTERVAL_STEPS = 100
GPU_CHECKPOINT_INTERVAL_STEPS = 1000  # on a CPU, every report is also a checkpoint

log = logging.getLogger(__name__)


def select_device() -> torch.device:
    """Return the CUDA device if one is available, otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit_network[Network: nn.Module](
    network: Network,
    compute_loss: Callable[[int], Tensor],
    optimizer: Optimizer,
    schedule: LRScheduler,
    step_count: int,
    directory: Path,
) -> Network:
    """Minimise `compute_loss(step)`, and return a copy of `network` with averaged weights.

    Training resumes from a checkpoint in `directory`. `compute_loss` must derive its batch from
    `step` alone, so that a resumed run matches an uninterrupted one. On CUDA it runs in mixed
    precision. A `ReduceLROnPlateau` schedule steps on the mean loss of every
    `REPORT_INTERVAL_STEPS`; any other schedule steps after every batch.
    """
    on_cuda = next(network.parameters()).is_cuda
    scaler = torch.GradScaler("cuda", enabled=on_cuda)
    averaged_network = copy.deepcopy(network).eval()
    components = {
        "network": network,
        "average": averaged_network,
        "optimizer": optimizer,
        "schedule": schedule,
        "scaler": scaler,
    }
    checkpoint = directory / "checkpoint.pt"
    completed_steps = _load_checkpoint(components, checkpoint)
    checkpoint_interval = GPU_CHECKPOINT_INTERVAL_STEPS if on_cuda else REPORT_INTERVAL_STEPS
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    averaged_tensors, current_tensors = (
        _get_float_tensors(module) for module in (averaged_network, network)
    )
    losses = []

    network.train()
    with SummaryWriter(str(directory), purge_step=completed_steps) as summary_writer:
        for step in track(
            range(completed_steps, step_count), "Training", console=Console(stderr=True)
        ):
            with torch.autocast("cuda", enabled=on_cuda):
                loss = compute_loss(step)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(parameters, 10)
            scaler.step(optimizer)
            scaler.update()
            torch._foreach_lerp_(averaged_tensors, current_tensors, max(0.003, 10 / (step + 10)))

            # Reading a loss synchronises with the GPU, so losses are read once per report.
            losses.append(loss.detach())
            if not isinstance(schedule, ReduceLROnPlateau):
                schedule.step()
            if (step + 1) % REPORT_INTERVAL_STEPS == 0 or step + 1 == step_count:
                values = torch.stack(losses).tolist()
                losses.clear()
                for index, value in enumerate(values, step + 1 - len(values)):
                    summary_writer.add_scalar("loss", value, index)
                summary_writer.add_scalar("rate", optimizer.param_groups[0]["lr"], step)
                if isinstance(schedule, ReduceLROnPlateau):
                    schedule.step(fmean(values))
            if (step + 1) % checkpoint_interval == 0 or step + 1 == step_count:
                _save_checkpoint(components, step + 1, checkpoint)
    return averaged_network


def _save_checkpoint(components: dict[str, Any], completed_steps: int, checkpoint: Path) -> None:
    state = {name: component.state_dict() for name, component in components.items()}
    torch.save({"done": completed_steps, **state}, temporary_path := checkpoint.with_suffix(".tmp"))
    temporary_path.replace(checkpoint)


def _load_checkpoint(components: dict[str, Any], checkpoint: Path) -> int:
    """Load `checkpoint`, if it exists, and return its number of completed steps."""
    if not checkpoint.exists():
        return 0
    saved = torch.load(checkpoint, map_location="cpu")
    for name, component in components.items():
        if state := saved.get(name):  # the scaler's state is empty after a CPU run
            component.load_state_dict(state)
    log.info("Resuming after step %d.", saved["done"])
    return int(saved["done"])


def _get_float_tensors(module: nn.Module) -> list[Tensor]:
    """Return the parameters and statistics, detached but sharing their memory."""
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
