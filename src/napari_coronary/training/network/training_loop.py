"""The gradient descent that trains the bundled networks and fine-tunes them."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from napari_coronary.training.network.examples import DEVICE
from napari_coronary.training.network.optimizer import Muon

# Without hardware support, bfloat16 is many times slower than float32.
_HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
_MAX_GRADIENT_NORM = 2.0
_WARMUP_FRACTION, _DECAY_FRACTION = 0.03, 0.75


def enable_mixed_precision() -> torch.autocast:
    """Return a context in which networks run in bfloat16, where the device supports it."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=_HAS_BFLOAT16)


def move_to_device(network: nn.Module) -> nn.Module:
    """Move `network` to the training device in place, in its fastest memory format."""
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


class Trainer[B]:
    """Trains a network in place, one batch at a time.

    Parameters
    ----------
    network : torch.nn.Module
    loss_function : callable
        Maps the network and a batch to a scalar, such as `losses.compute_loss`.
    learning_rate : float
        The peak of a schedule that rises, holds and decays linearly to 0.
    weight_decay : float
    """

    def __init__(
        self,
        network: nn.Module,
        loss_function: Callable[[nn.Module, B], Tensor],
        learning_rate: float,
        weight_decay: float = 0.0,
    ) -> None:
        self.network, self.step_count = move_to_device(network), 0
        self._parameters = list(network.parameters())
        dtype = torch.bfloat16 if _HAS_BFLOAT16 else torch.float32
        self._optimizer = Muon(network, weight_decay, dtype)
        self._learning_rate, self._loss_function = learning_rate, loss_function

    def train_batch(self, batch: B, progress: float) -> Tensor:
        """Take one step at `progress`, in (0, 1), through the schedule, and return the loss."""
        return self.train_batches([batch], progress)

    def train_batches(
        self, batches: Sequence[B], progress: float, map_batches: Callable[..., Iterable[Any]] = map
    ) -> Tensor:
        """Take one step on the mean loss of `batches`, which may differ in shape.

        Pass an executor's `map` as `map_batches` to differentiate them concurrently.
        """
        if not self.network.training:
            self.network.train()

        def compute_gradients(batch: B) -> tuple[Tensor, ...]:
            with enable_mixed_precision():
                loss = self._loss_function(self.network, batch) / len(batches)
            return loss.detach(), *torch.autograd.grad(loss, self._parameters)

        results = zip(*map_batches(compute_gradients, batches), strict=True)
        totals: list[Tensor] = [reduce(Tensor.add, terms) for terms in results]
        loss, *gradients = totals
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        factor = min(progress / _WARMUP_FRACTION, 1, (1 - progress) / _DECAY_FRACTION)
        self._optimizer.step(factor * self._learning_rate, self.step_count)
        self.step_count += 1
        return loss

    @torch.no_grad()
    def evaluate_batch(self, batch: B) -> float:
        """Return the loss on `batch` without training."""
        with enable_mixed_precision():
            return self._loss_function(self.network.eval(), batch).item()

    def get_state(self) -> dict[str, Any]:
        """Return what `set_state` needs to resume training."""
        return {
            "network": self.network.state_dict(),
            "optimizer": self._optimizer.state,
            "step_count": self.step_count,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore the network and the optimizer from the result of `get_state`."""
        self.network.load_state_dict(state["network"])
        torch._foreach_copy_(self._optimizer.state, state["optimizer"])
        self.step_count = state["step_count"]
