import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import tilewright as tw


def expected_band(x, lower, upper, fill):
    i, j = np.indices(x.shape[-2:])
    kept = ((lower < 0) | (i - j <= lower)) & ((upper < 0) | (j - i <= upper))
    return np.where(kept, x, np.array(fill, x.dtype))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "float32", "complex64"])
def test_every_library_gets_its_own_array(library, dtype):
    a = np.random.default_rng(0).integers(0, 99, (3, 37, 41)).astype(dtype)
    x = library.make(a)
    result = tw.triu(x, 2)
    assert type(result) is type(x)
    assert result.device == x.device
    assert_array_equal(library.read(result), np.triu(a, 2), strict=True)
    assert_array_equal(library.read(tw.tril(x, k=-1)), np.tril(a, -1))
    assert_array_equal(library.read(tw.band_part(x, 3, 1, fill=1)), expected_band(a, 3, 1, 1))
    assert_array_equal(library.read(x), a)
    assert library.read(tw.triu(library.make(a[:0]))).shape == (0, 37, 41)


def test_out_and_views(library):
    a = np.arange(20 * 20, dtype=np.float32).reshape(20, 20)
    x = library.make(a)
    if library.name == "jax":
        with pytest.raises(ValueError, match="out is read-only"):
            tw.triu(x, out=x)
        return
    assert_array_equal(library.read(tw.triu(x.T[1::2, 3:])), np.triu(a.T[1::2, 3:]))
    if library.name != "torch":
        assert_array_equal(library.read(tw.triu(x[::-1, ::-2])), np.triu(a[::-1, ::-2]))
    assert tw.triu(x.T, 1, out=x) is x
    assert_array_equal(library.read(x), np.triu(a.T, 1))
    assert tw.tril(x, 4, fill=7, out=x) is x
    assert_array_equal(library.read(x), expected_band(np.triu(a.T, 1), -1, 4, 7))


@given(st.data())
def test_random_views_keep_their_bits(data):
    dtype = data.draw(st.sampled_from(["int8", "float16", "uint32", "float64", "complex128"]))
    base = data.draw(hnp.arrays(dtype, hnp.array_shapes(min_dims=2, max_dims=4, max_side=12)))
    x = base[tuple(data.draw(st.slices(size)) for size in base.shape)]
    x = x.transpose(data.draw(st.permutations(range(x.ndim))))
    lower, upper = data.draw(st.integers(-1, 13)), data.draw(st.integers(-1, 13))
    expected = expected_band(x, lower, upper, 3).tobytes()
    assert tw.band_part(x, lower, upper, fill=3).tobytes() == expected
    assert tw.band_part(x, lower, upper, fill=3, out=x).tobytes() == expected


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_numpy_extension_types(dtype):
    x = np.ones((5, 5), dtype)
    assert tw.band_part(x, 0, 1, fill=np.float32(0.3)).tobytes() == expected_band(x, 0, 1, 0.3).tobytes()


@pytest.mark.parametrize("value", [-np.inf, np.nan])
def test_masked_cells_are_positive_zero(value):
    result = tw.tril(np.full((4, 4), value, np.float32))
    assert not result[np.triu_indices(4, 1)].view(np.uint32).any()


def test_diagonals_of_any_size():
    x = np.ones((3, 4))
    for k in (2**63 - 1, 10**30, np.int8(9)):
        assert not tw.triu(x, k).any()
        assert tw.triu(x, -k - 1).all()
        assert tw.tril(x, k).all()
        assert tw.band_part(x, k, k).all()


def test_the_result_keeps_the_axis_order():
    assert tw.triu(np.ones((5, 7)).T).flags.f_contiguous


def test_a_broadcast_view_is_an_input_only():
    x = np.lib.stride_tricks.as_strided(np.ones(1), (3, 3), (0, 0))
    assert_array_equal(tw.triu(x), np.triu(np.ones((3, 3))))
    with pytest.raises(ValueError, match="overlap itself"):
        tw.triu(x, out=x)


ONES = np.ones((3, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"x": np.ones(3)}, ValueError, "rank 2 or more"),
        ({"x": np.ones((1,) * 17)}, ValueError, "rank 17"),
        ({"x": [[1.0]]}, TypeError, "x is a list"),
        ({"x": ONES.astype(object)}, TypeError, "type object"),
        ({"x": ONES.astype("datetime64[s]")}, TypeError, "type datetime64"),
        ({"x": ONES.astype(">f4")}, TypeError, "byte order"),
        ({"x": np.ones((3, 3), "f4,u1")["f0"]}, ValueError, "stride of 15 bytes"),
        ({"x": np.ones((3, 4), np.float32)}, ValueError, r"out has shape \(3, 3\)"),
        ({"x": np.ones((3, 3))}, TypeError, "out has type float32"),
        ({"out": np.broadcast_to(ONES, (3, 3))}, ValueError, "read-only"),
        ({"k": 1.0}, TypeError, "k is 1.0"),
        ({"fill": "0"}, TypeError, "fill is a str"),
        ({"fill": 1j}, ValueError, "float32 cannot hold"),
        ({"fill": 10**400}, ValueError, "too large"),
        ({"diagonal": 1}, TypeError, "unexpected keyword argument 'diagonal'"),
    ],
)
def test_a_bad_call_names_its_cause_and_writes_nothing(arguments, error, words):
    out = np.full((3, 3), 5, np.float32)
    with pytest.raises(error, match=words):
        tw.triu(**{"x": ONES, "out": out} | arguments)
    assert (out == 5).all()


def test_bad_argument_lists():
    with pytest.raises(TypeError, match="missing required argument 'upper'"):
        tw.band_part(ONES, 1)
    with pytest.raises(TypeError, match="at most 2 positional"):
        tw.triu(ONES, 1, 0)
    with pytest.raises(TypeError, match="multiple values"):
        tw.triu(ONES, 1, k=1)
