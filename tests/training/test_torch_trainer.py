import pytest
import torch
from torch import nn
from torch.optim.lr_scheduler import ExponentialLR, ReduceLROnPlateau

from sortline_training.torch_trainer import fit_network


class InterruptionError(Exception):
    pass


def fit_linear_model(directory, create_schedule, interrupt_step=None):
    """Return the fitted weight, the executed steps and the final learning rate."""
    torch.manual_seed(0)
    network, executed_steps = nn.Linear(1, 1), []
    optimizer = torch.optim.SGD(network.parameters(), 0.05, momentum=0.5)

    def compute_loss(step):
        if step == interrupt_step:
            raise InterruptionError
        executed_steps.append(step)
        x, noise = torch.randn((2, 16, 1), generator=torch.Generator().manual_seed(step % 100))
        return (network(x) - (3 * x + 0.1 * noise)).square().mean()

    fitted_network = fit_network(
        network, compute_loss, optimizer, create_schedule(optimizer), 400, directory
    )
    return fitted_network.weight.item(), executed_steps, optimizer.param_groups[0]["lr"]


def create_exponential_schedule(optimizer):
    return ExponentialLR(optimizer, 0.995)


def create_plateau_schedule(optimizer):
    return ReduceLROnPlateau(optimizer, factor=0.5, patience=1, threshold=0.2)


@pytest.mark.parametrize(
    ("create_schedule", "final_rate"),
    [(create_exponential_schedule, 0.05 * 0.995**400), (create_plateau_schedule, 0.025)],
)
def test_resumed_run_matches_uninterrupted_run(tmp_path, create_schedule, final_rate):
    weight, _, rate = fit_linear_model(tmp_path / "uninterrupted", create_schedule)
    assert weight == pytest.approx(3, abs=0.02)
    assert rate == pytest.approx(final_rate)
    assert list((tmp_path / "uninterrupted").glob("events.out.tfevents*"))

    with pytest.raises(InterruptionError):
        fit_linear_model(tmp_path, create_schedule, interrupt_step=350)
    assert fit_linear_model(tmp_path, create_schedule) == (weight, list(range(300, 400)), rate)
