"""scenarios.py: uses of PyTorch that launch kernels, each in a label of its name. It prints its results."""

import threading

import torch
from launching import client, scale, upload
from torch.profiler import record_function

roctx = client  # It is linked to ROCTx.


def forward_and_backward():
    x = torch.ones(4, 5, requires_grad=True)
    with record_function("first"):
        y = scale(x, 2.0)  # first
    with record_function("second"):
        y = scale(y, 3.0)  # second
    with record_function("backward"):
        y.sum().backward()
    client.client_launch(1, 1)
    return upload(x.grad).sum().item()


class OnDevice(torch.autograd.Function):
    """Its tensors are on a device other than the CPU, for which autograd has a thread of its own."""

    @staticmethod
    def forward(_, x):
        return torch._C._acc.create_empty_tensor(x.shape, x.dtype)

    @staticmethod
    def backward(_, gradient):
        scale(torch.ones(1), 1.0)


def device_thread():
    x, gradient = (torch._C._acc.create_empty_tensor((2,), torch.float32) for _ in range(2))
    for step in ["step 1", "step 2"]:
        with record_function(step):
            with record_function("layer"):
                y = OnDevice.apply(x.requires_grad_())  # on the device
            y.backward(gradient)


def out_of_turn():
    one, two, three = (record_function(name) for name in ["one", "two", "three"])
    one.__enter__()
    depths = [roctx.roctxRangePushA(b"roctx")]
    two.__enter__()
    scale(torch.ones(1), 1.0)
    one.__exit__(None, None, None)
    scale(torch.ones(1), 2.0)
    depths.append(roctx.roctxRangePop())
    three.__enter__()
    scale(torch.ones(1), 3.0)
    ending = threading.Thread(target=three.__exit__, args=(None, None, None))
    ending.start()
    ending.join()
    client.client_launch(1, 1)
    two.__exit__(None, None, None)
    scale(torch.ones(1), 4.0)
    return depths


def compiled():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    function = torch.compile(lambda x: scale(x.sin(), 2.0).cos(), backend=backend, dynamic=True)
    results = []
    for size in [3, 4]:
        x = torch.ones(size, requires_grad=True)
        with record_function("call"):
            y = function(x)
        y.sum().backward()
        results.append(x.grad.tolist())
    return graphs, results


def graphed():
    client.client_begin_graph()
    for layer in range(2):
        with record_function(f"layer {layer}"):
            scale(torch.ones(1), 1.0)  # captured
    client.client_end_graph()
    for _ in range(2):
        with record_function("replay"):
            client.client_replay()


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, i):
        with record_function("load"):
            return torch.full((7,), i).square()


def workers():
    loaders = [
        torch.utils.data.DataLoader(Squares(), num_workers=1, multiprocessing_context=how)
        for how in ["fork", "spawn"]
    ]
    return [batch.sum().item() for loader in loaders for batch in loader]


if __name__ == "__main__":
    scenarios = [workers, forward_and_backward, out_of_turn, compiled, graphed]
    if hasattr(torch._C, "_acc"):  # From 2.10.
        torch.utils.backend_registration._setup_privateuseone_for_python_backend("demo")
        scenarios.append(device_thread)
    for scenario in scenarios:
        with record_function(scenario.__name__):
            print(scenario())
    client.client_sync()
