"""GPU budgets for a step of a tinygrad model. docs/pytest.md says how to run this, and how to break it."""

import pytest
import wavetap
from tinygrad import Tensor
from wavetap.pytest_plugin import GpuTrace

pytestmark = pytest.mark.needs_amd_gpu


def layer(x: Tensor, weights: Tensor) -> Tensor:
    """Apply one layer, on the GPU."""
    y = (x @ weights).relu().realize()
    return (y / y.max()).realize()


@pytest.fixture
def operands() -> tuple[Tensor, Tensor]:
    """An input and weights, which are on the GPU before the test begins."""
    x = Tensor([[1.0, 2.0], [3.0, 4.0]]).realize()
    return x, Tensor([[0.0, 1.0], [1.0, 0.0]]).realize()


def test_layers_stay_on_the_gpu(gpu_trace: GpuTrace, operands: tuple[Tensor, Tensor]) -> None:
    """Only the result comes back to the host."""
    x, weights = operands
    with gpu_trace.capture():
        for _ in range(3):
            with wavetap.range("layer"):
                x = layer(x, weights)
        assert x.tolist() == [[0.5, 0.25], [1.0, 0.75]]
    gpu_trace.expect.no_copies("device_to_host", range="layer")
    gpu_trace.expect.no_sync(range="layer")
    gpu_trace.expect.baseline()


@pytest.mark.expect_kernels(max_count=3, max_time="2 ms")
@pytest.mark.expect_no_scratch
def test_a_layer_is_quick(operands: tuple[Tensor, Tensor]) -> None:
    """Markers trace the test's body. On the virtual GPU the count is judged, and then the time is skipped."""
    layer(*operands)
