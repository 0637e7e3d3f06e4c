import itertools
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

import tilewright as tw

OPS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
SHARED = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
NUMBERS = [True, 3, 2.5, 1 + 2j]
FLOATS = [0.0, -0.0, 1, -3.3, 1e-7, 6e-8, 1e-40, 5e-324, 60000, 3e38, 1e308, np.inf, -np.inf, np.nan]


def sample(dtype, shape):
    """Every pair of special values meets when a column broadcasts against a row."""
    if dtype.startswith("complex"):
        values = np.arange(1, 15) * (0.3 - 0.7j)
    else:
        values = np.array(
            FLOATS
            if "float" in dtype
            else [0, 1, -1, 2, 7, 100, 127, -128, 255, 2049, 65519, 2**24 + 1, 2**31, 2**53 + 1]
        )
    with np.errstate(all="ignore"):
        return values.astype(dtype).reshape(shape)


def assert_same(found, expected, what):
    assert found.dtype == expected.dtype, what
    if expected.dtype.kind == "c":
        ordinary = np.isfinite(expected) & (abs(expected) > 1e-30) & (abs(expected) < 1e30)
        assert_allclose(found[ordinary], expected[ordinary], rtol=1e-6, err_msg=what)
        return
    assert_array_equal(found, expected, err_msg=what)
    assert_array_equal(
        np.signbit(found) | np.isnan(found), np.signbit(expected) | np.isnan(expected), err_msg=what
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", OPS)
def test_the_whole_table_against_numpy(name):
    types = [*SHARED, "uint16", "uint32", "uint64"]
    for first, second in itertools.product(types, types):
        if name == "sub" and first == second == "bool":
            continue
        a, b = sample(first, (-1, 1)), sample(second, -1)
        for other in (b, b[3], b[3:4].reshape(())):
            assert_same(getattr(tw, name)(a, other), OPS[name](a, other), f"{first} {name} {other!r}")
    for dtype, number in itertools.product(types[name == "sub" :], NUMBERS):
        a = sample(dtype, -1)
        assert_same(getattr(tw, name)(a, number), OPS[name](a, number), f"{dtype} {name} {number}")
        assert_same(getattr(tw, name)(number, a), OPS[name](number, a), f"{number} {name} {dtype}")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OPS)
def test_the_whole_table_against_pytorch(torch, device, name):
    def tensor(dtype, shape):
        return torch.from_numpy(sample(dtype.replace("bfloat16", "float32"), shape)).to(
            device, getattr(torch, dtype)
        )

    def compare(a, b, values):
        what = f"{getattr(a, 'dtype', a)} {name} {getattr(b, 'dtype', b)}"
        expected = getattr(torch, name)(a, b)
        if expected.dtype == torch.complex32:
            with pytest.raises(TypeError, match="complex32"):
                getattr(tw, name)(a, b)
            return
        found = getattr(tw, name)(a, b)
        assert found.dtype == expected.dtype, what
        if values:
            assert_same(
                *((x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy() for x in (found, expected)),
                what,
            )

    types = [*SHARED, "bfloat16"][name == "sub" :]
    pairs = list(itertools.product(types, types))
    for first, second in pairs if device == "cpu" else pairs[list(OPS).index(name) :: 13]:  # each is a kernel
        a, b = tensor(first, (-1, 1)), tensor(second, -1)
        compare(a, b, True)
        if device == "cpu" and not (first == "float16" and "complex" in second):
            compare(a, b[3], False)
            compare(a[3, 0], b[3], False)
    for dtype, number in itertools.product(types if device == "cpu" else [], NUMBERS[name == "sub" :]):
        if not (dtype == "float16" and isinstance(number, complex)):
            compare(tensor(dtype, -1), number, False)


def test_every_library(library):
    a, b = np.arange(24, dtype="float32").reshape(2, 3, 4), np.arange(1, 4, dtype="float32").reshape(3, 1)
    x, y = library.make(a), library.make(b)
    assert type(tw.mul(x, y)) is type(x)
    for name, function in OPS.items():
        assert_array_equal(library.read(getattr(tw, name)(x, y)), function(a, b), strict=True)
        assert_array_equal(library.read(getattr(tw, name)(3, y)), function(3, b), strict=True)


@given(st.data())
def test_random_broadcasts_views_and_overlaps(data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0, max_side=6))
    memory = np.arange(3000)

    def view(shape):
        order = data.draw(st.permutations(range(len(shape))))
        start = data.draw(st.integers(0, 20))
        stored = memory[start : start + np.prod(shape, dtype=int)].reshape([shape[axis] for axis in order])
        return stored.transpose(np.argsort(order).tolist())

    a, b, out = map(view, (*shapes.input_shapes, shapes.result_shape))
    expected = a * b
    assert_array_equal(tw.mul(a, b), expected)
    assert_array_equal(tw.mul(a, b, out=out), expected)


@pytest.mark.parametrize("size", [1e38, 1e-38, 1e-42])
def test_complex_division_at_the_ends_of_the_range(library, size):
    z = np.array([3 + 3j, 1 - 3j], "complex128") * size
    x = library.make(z.astype("complex64"))
    assert_allclose(library.read(tw.div(x, x)), 1, rtol=1e-6)


def test_scalars_and_layouts_in_pytorch(torch, device):
    assert tw.mul(torch.tensor([0.01], dtype=torch.float16, device=device), 65536).item() == 655.5
    x = torch.randn(2, 8, 5, 5, device=device).contiguous(memory_format=torch.channels_last)
    scale = torch.randn(8, 1, 1, device=device)
    assert tw.mul(scale, x).stride() == (scale * x).stride() == x.stride()
    assert torch.equal(tw.sub(torch.tensor(2.0), x), 2 - x)
    z = torch.randn(5, dtype=torch.complex64, device=device)
    torch.testing.assert_close(tw.mul(z, z.conj()), z * z.conj())


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients(torch, device, name, dtype):
    torch.manual_seed(0)
    a = torch.randn(3, 1, dtype=getattr(torch, dtype), device=device, requires_grad=True)
    b = (torch.rand(2, dtype=torch.float64, device=device) + 1).requires_grad_()
    function = getattr(tw, name)
    assert torch.autograd.gradcheck(function, (a, b), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, (a, b))
    assert torch.autograd.gradcheck(lambda x: function(2.5, x), b, check_forward_ad=True)
    assert torch.autograd.gradcheck(lambda x: function(y := x * 1, b.detach()[0], out=y), a)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "words"),
    [
        (tw.mul, {"b": np.ones(2, "int32")}, ValueError, r"a has shape \(2, 3\) and b has shape \(2,\)"),
        (tw.mul, {"b": np.ones((4, 1, 1), "int32")}, ValueError, r"out has shape \(2, 3\), .* \(4, 2, 3\)"),
        (tw.mul, {"b": 0.5}, TypeError, "out has type int32, which cannot hold a result of type float64"),
        (tw.div, {}, TypeError, "cannot hold a result of type float64"),
        (tw.add, {"b": 2**40}, ValueError, "b is 1099511627776, which int32 cannot hold"),
        (tw.sub, {"a": np.ones(3, bool), "b": True}, TypeError, "bool, for which sub is not defined"),
        (tw.add, {"a": 1}, TypeError, "both numbers"),
        (tw.add, {"b": "2"}, TypeError, "b is a str"),
    ],
)
def test_a_bad_call_names_its_cause_and_writes_nothing(function, arguments, error, words):
    out = np.full((2, 3), 5, "int32")
    with pytest.raises(error, match=words):
        function(**{"a": np.ones((2, 3), "int32"), "b": 2, "out": out} | arguments)
    assert (out == 5).all()
