import pytest

import tilewright as tw


def leaves(torch, device, *shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("activation", [None, "relu", "gelu", "gelu_tanh", "silu"])
@pytest.mark.parametrize("gated", [False, True])
def test_derivatives_of_the_epilogue(torch, device, activation, gated):
    def function(a, b, bias, residual):
        options = {"activation": activation, "gated": gated, "band": (1, 0), "fill": 3}
        return tw.matmul(a, b.T, scale=0.7, bias=bias, residual=residual, **options)

    inputs = leaves(torch, device, (2, 3, 2), (4, 2), (4,), (3, 1))
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize(
    "shapes",
    [
        ((3,), (3,), ()),
        ((3,), (2, 3, 4), (2, 4)),
        ((2, 4, 3), (3,), (4,)),
        ((2, 1, 2, 3), (4, 3, 2), (1,)),
        ((2, 3), (4, 3, 2), (2, 1)),
    ],
)
def test_derivatives_of_vectors_and_batches(torch, device, shapes):
    inputs = leaves(torch, device, *shapes)
    torch.testing.assert_close(tw.matmul(*inputs[:2], bias=inputs[2]), inputs[0] @ inputs[1] + inputs[2])
    assert torch.autograd.gradcheck(lambda a, b, c: tw.matmul(a, b, bias=c), inputs, check_forward_ad=True)


def test_vmap_of_a_gradient(torch):
    x, w = (t.detach() for t in leaves(torch, "cpu", (5, 3), (3, 4)))

    def gradients(product):
        return torch.vmap(torch.func.grad(lambda w, x: product(x, w).sin().sum()), (None, 0))(w, x)

    torch.testing.assert_close(gradients(tw.matmul), gradients(torch.matmul))


def test_narrow_gradients_have_their_operands_types_and_order(torch, device):
    a, w = (t.detach().bfloat16().requires_grad_() for t in leaves(torch, device, (2, 24, 40), (32, 40)))
    found = torch.autograd.grad(tw.matmul(a, w.T, dtype=torch.float32).sum(), (a, w))
    torch.testing.assert_close(found, torch.autograd.grad((a.float() @ w.T.float()).sum(), (a, w)))
    assert found[1].is_contiguous()


@pytest.mark.parametrize("names", [("float8_e4m3fn", "float8_e4m3fn"), ("float8_e5m2", "float8_e4m3fn")])
def test_float8_sums_in_float32(torch, device, names):
    a, b = (
        t.detach().abs().to(getattr(torch, n))
        for t, n in zip(leaves(torch, device, (256, 4096), (256, 4096)), names, strict=True)
    )
    exact = a.double() @ b.double().T
    torch.testing.assert_close(tw.matmul(a, b.T, dtype=torch.float32).double(), exact, rtol=3e-5, atol=0)
    # The bound of docs/numerics.md for Hopper's own float8 instruction, and the rounding.
    torch.testing.assert_close(
        tw.matmul(a, b.T, dtype=torch.float16).double(), exact, rtol=2**-10 + 2**-11, atol=0
    )


@pytest.mark.parametrize("shape", [(96, 1024, 640), (1024, 1536, 2048), (8, 20000, 8), (1001, 1003, 1005)])
@pytest.mark.parametrize("name", ["float16", "float32"])
def test_the_same_bits_every_time(gpu, shape, name):
    a, b = (t.detach().to(getattr(gpu, name)) for t in leaves(gpu, "cuda", shape[:2], shape[1:]))
    first = tw.matmul(a, b)
    assert all(gpu.equal(first, tw.matmul(a, b)) for _ in range(30))


DATA = {
    "normal": lambda x: x,
    "positive": lambda x: x.abs(),
    "wide": lambda x: x * (8 * x.roll(1, 0).roll(5, 1)).clamp(-30, 30).exp(),
    "tiny": lambda x: x * 1e-37,
}


@pytest.mark.parametrize("depth", [8, 32, 64, 256, 4096, 65536])
@pytest.mark.parametrize("kind", DATA)
def test_float32_errs_at_most_twice_as_much_as_cublas(gpu, depth, kind):
    side = 2048 if depth <= 4096 else 256
    a, b = (t.detach() for t in leaves(gpu, "cuda", (side, depth), (depth, side)))
    a, b = DATA[kind](a).float(), (b * 1e30 if kind == "tiny" else DATA[kind](b)).float()
    exact, scale = a.double() @ b.double(), a.double().abs() @ b.double().abs()
    ours, theirs = (((product - exact) / scale).abs() for product in (tw.matmul(a, b), a @ b))
    assert ours.max() <= 2 * theirs.max()
    assert ours.square().mean().sqrt() <= 2 * theirs.square().mean().sqrt()


@pytest.mark.parametrize("shape", [(1024, 512, 1024), (128, 16384, 128), (16, 2048, 4096)])
def test_float32_has_the_same_infinities_and_nans(torch, device, shape):
    a, b, residual = (t.detach().float() for t in leaves(torch, device, shape[:2], shape[1:], shape[::2]))
    a[1, 3], a[5, 70], a[9, 9], a[11, 11] = torch.inf, -torch.inf, torch.nan, 3.4e38
    b[3, 5], b[3, 6], b[70, 100], b[11] = 0, 1e-44, torch.inf, b[11].clamp(-0.5, 0.5)
    expected = (a.double() @ b.double() + residual).float()
    tw.matmul(a, b, residual=residual, out=residual)
    torch.testing.assert_close(residual, expected, equal_nan=True, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("exponents", [(-130, 40), (40, -130), (-66, -66), (-56, -56)])
def test_bfloat16_keeps_subnormals(torch, device, exponents):
    """Only one row and one column are so small. Every sum is exact."""
    torch.manual_seed(0)
    a, b = (torch.randint(-3, 4, shape).double() for shape in ((200, 96), (96, 700)))
    a[150] *= 2.0 ** exponents[0]
    b[:, 650] *= 2.0 ** exponents[1]
    result = tw.matmul(a.to(device, torch.bfloat16), b.to(device, torch.bfloat16), dtype=torch.float32)
    assert torch.equal(result.cpu().double(), a @ b)
