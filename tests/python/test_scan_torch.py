"""Scans under autograd, streams and graphs."""

import pytest

import tilewright as tw


def leaf(torch, device, *shape, dtype="float64"):
    generator = torch.Generator(device).manual_seed(sum(shape))
    return torch.randn(
        shape, dtype=getattr(torch, dtype), device=device, generator=generator, requires_grad=True
    )


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"])
@pytest.mark.parametrize(("reverse", "exclusive"), [(False, False), (True, False), (True, True)])
def test_gradients(torch, device, name, reverse, exclusive):
    def function(x, initial):
        return getattr(tw, name)(x, 0, reverse=reverse, exclusive=exclusive, initial=initial)

    inputs = leaf(torch, device, 5, 2), leaf(torch, device, 2)
    torch.testing.assert_close(function(*inputs), function(*(x.detach() for x in inputs)))
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs)
    assert torch.autograd.gradcheck(lambda x: getattr(tw, name)(x, -1, reverse=reverse), inputs[0])


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("reverse", [False, True])
def test_linear_scan_gradients(torch, device, dtype, reverse):
    inputs = (
        leaf(torch, device, 4, 1, dtype=dtype),
        leaf(torch, device, 2, 4, 2),
        leaf(torch, device, 2, dtype=dtype),
    )

    def function(a, b, initial):
        return tw.linear_scan(a, b, 1, reverse=reverse, initial=initial)

    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs)
    assert torch.autograd.gradcheck(lambda b: tw.linear_scan(0.5, b, 1, reverse=reverse), inputs[1])
    assert torch.autograd.gradcheck(lambda a: tw.cumprod(a, 0, reverse=reverse), inputs[0])


def test_gradients_at_zeros_and_infinities(torch, device):
    x = torch.tensor([2.0, 0, 3, 0, 5], device=device, requires_grad=True)
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        tw.cumprod(x, 0).sum().backward()
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")
    assert x.grad.tolist() == [1, 8, 0, 0, 0]
    x = torch.tensor([-torch.inf, -torch.inf, 1, -torch.inf], device=device, requires_grad=True)
    tw.logcumsumexp(x, 0)[2:].sum().backward()
    assert x.grad.tolist() == [0, 0, 2, 0]


def test_narrow_types_in_place_indices_and_vmap(torch, device):
    x = leaf(torch, device, 3, 50, dtype="bfloat16")
    y = x * 1
    tw.logcumsumexp(y, 1, out=y).sum().backward()
    [expected] = torch.autograd.grad(x.double().logcumsumexp(1).sum(), x)
    torch.testing.assert_close(x.grad, expected)
    values, indices = tw.cummax(x, 1, return_indices=True)
    assert values.requires_grad and torch.equal(indices, x.cummax(1).indices)
    torch.testing.assert_close(torch.vmap(lambda row: tw.cumsum(row, 0))(x.float()), x.float().cumsum(1))
    assert not torch.autograd.grad(tw.cumprod(x[:, :0], 1, initial=x[:, 0]).sum(), x)[0].any()


def test_concurrent_streams_and_graphs_beside_a_busy_kernel(gpu):
    """Each stream replays its own graph of long scans while matrix products hold the multiprocessors."""
    streams = [gpu.cuda.Stream() for _ in range(4)]
    inputs = [gpu.randint(0, 9, (3_000_001 * (n + 1),), device="cuda", dtype=gpu.int32) for n in range(4)]
    graphs, outputs = [gpu.cuda.CUDAGraph() for _ in streams], []
    for graph, x in zip(graphs, inputs, strict=True):
        with gpu.cuda.graph(graph, capture_error_mode="thread_local"):
            outputs.append(tw.cumsum(tw.cumsum(x, 0), 0, reverse=True))
    load = gpu.randn(8192, 8192, device="cuda", dtype=gpu.float16)
    for _ in range(10):
        expected = [x.random_(0, 9).cumsum(0) for x in inputs]
        gpu.cuda.synchronize()
        load @ load
        eager = []
        for stream, graph, x in zip(streams, graphs, inputs, strict=True):
            with gpu.cuda.stream(stream):
                graph.replay()
                eager.append(tw.cumsum(x, 0))
        gpu.cuda.synchronize()
        for once, twice, right in zip(eager, outputs, expected, strict=True):
            assert gpu.equal(once, right) and gpu.equal(twice, right.flip(0).cumsum(0).flip(0))
