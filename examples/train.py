"""A training loop with a common fault: it reads the loss in every step."""

import torch
from torch.profiler import record_function

device = "cuda" if torch.cuda.is_available() else "cpu"
layers = [torch.nn.Linear(1024, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)]
model = torch.nn.Sequential(*layers).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def step() -> torch.Tensor:
    """Make a batch on the host, and learn from it."""
    batch = torch.randn(1024, 1024).to(device, non_blocking=True)
    loss = torch.nn.functional.mse_loss(model(batch), batch[:, :1])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def train(steps: int) -> float:
    """Return the mean loss of some steps."""
    total = 0.0
    for _ in range(steps):
        with record_function("step"):
            total += step().item()
    return total / steps


if __name__ == "__main__":
    train(20)
