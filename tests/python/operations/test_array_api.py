"""Every function of the Array API standard, against array-api-strict, the standard's own model."""

import inspect

import array_api_strict as strict
import numpy as np
import pytest

import treadle as td

FOR_COMPLEX_TYPES = {"real", "imag", "conj"}
FUNCTIONS = {
    name
    for name in strict.__all__
    if inspect.isfunction(getattr(strict, name)) and "strict" not in name and name[0] != "_"
} - FOR_COMPLEX_TYPES


class Call:
    """Arguments for either library. An array becomes its own array, and a NumPy dtype its type."""

    def __init__(self, *arguments, **options):
        self.arguments, self.options = arguments, options

    def on(self, library, name):
        def own(value):
            if isinstance(value, np.ndarray):
                return library.asarray(value.copy())
            if isinstance(value, np.dtype):
                return getattr(library, value.name)
            return [own(item) for item in value] if isinstance(value, list) else value

        options = {key: own(value) for key, value in self.options.items()}
        return getattr(library, name)(*map(own, self.arguments), **options)


F32, F64, I8, I16, U8, U16 = map(np.dtype, ["f4", "f8", "i1", "i2", "u1", "u2"])
X = np.float32([[0.25, -1.5, 2.5, 0.75], [3.5, -0.5, 0.25, -7], [1, 0, -0.125, 9]])
Y = np.float32([1.5, -0.5, 0.25, 2])
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 30, np.inf, -np.inf, np.nan])
COUNTS = np.int16([[3, -7, 0, 12], [5, 5, -1, 100], [2, 0, 9, -128]])
SHIFTS = np.uint8([1, 3, 2, 7])
MASK = X > 0.3
BOX = np.arange(24, dtype=np.int32).reshape(2, 3, 4) % 7 - 2

# Each row names functions, and the calls that all of them take.
ROWS = [
    (
        "acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 reciprocal "
        "signbit sin sinh sqrt tan tanh",
        [Call(X), Call(SPECIAL)],
    ),
    (
        "abs ceil floor isfinite isinf isnan negative positive round sign square trunc",
        [Call(X), Call(SPECIAL), Call(COUNTS)],
    ),
    ("atan2 copysign divide hypot logaddexp nextafter", [Call(X, Y), Call(SPECIAL, 2.0)]),
    (
        "add equal floor_divide greater greater_equal less less_equal maximum minimum multiply "
        "not_equal pow remainder subtract",
        [Call(X, Y), Call(COUNTS, SHIFTS), Call(2, Y)],
    ),
    ("bitwise_and bitwise_or bitwise_xor", [Call(COUNTS, SHIFTS), Call(MASK, MASK[0])]),
    ("bitwise_left_shift bitwise_right_shift", [Call(COUNTS, SHIFTS), Call(SHIFTS, 2)]),
    ("bitwise_invert", [Call(COUNTS), Call(MASK)]),
    ("logical_and logical_or logical_xor", [Call(MASK, MASK[0])]),
    ("logical_not", [Call(MASK)]),
    ("clip", [Call(X, min=-1.0, max=Y + 1), Call(COUNTS, max=4)]),
    ("where", [Call(MASK, X, Y), Call(MASK, 1, COUNTS)]),
    ("asarray", [Call([[1, 2], [3, 4]]), Call(X, dtype=F64, copy=True), Call(True)]),
    ("from_dlpack", [Call(X), Call(COUNTS, copy=True)]),
    ("arange", [Call(5), Call(2, stop=-3.0, step=-0.5, dtype=F32)]),
    ("zeros ones", [Call((2, 3), dtype=I8)]),
    ("empty", [Call((2, 0), dtype=U16)]),
    ("empty_like", [Call(X[:0]), Call(X[:0], dtype=I8)]),
    ("zeros_like ones_like", [Call(COUNTS), Call(X, dtype=U8)]),
    ("full", [Call((2, 3), 7), Call(2, fill_value=0.5, dtype=F64)]),
    ("full_like", [Call(COUNTS, 7), Call(MASK, fill_value=0.5, dtype=F64)]),
    ("eye", [Call(3, dtype=F32), Call(4, 2, k=-1, dtype=I8), Call(2, k=5, dtype=F32)]),
    ("linspace", [Call(-1, 2, 7, dtype=F32), Call(5, 1, num=3, endpoint=False, dtype=F64)]),
    ("meshgrid", [Call(Y, X[:, 0], Y[:2]), Call(Y, X[:, 0], indexing="ij")]),
    ("tril triu", [Call(X), Call(BOX, k=1), Call(MASK, k=-1), Call(X, k=99)]),
    ("astype", [Call(X, I16), Call(COUNTS, F64, copy=False)]),
    ("can_cast", [Call(U8, I16), Call(U16, I16), Call(X, F64), Call(F64, F32)]),
    ("finfo", [Call(F32), Call(X.astype(F64))]),
    ("iinfo", [Call(I8), Call(np.dtype("u8")), Call(COUNTS)]),
    ("isdtype", [Call(U8, "integral"), Call(F32, ("bool", "signed integer")), Call(I8, kind=I8)]),
    ("result_type", [Call(U8, I8), Call(COUNTS, U16, 3), Call(X, F64, 0.5)]),
    ("broadcast_arrays", [Call(X[:, :1], SHIFTS, BOX)]),
    ("broadcast_shapes", [Call((3, 1), (4,), (2, 1, 1)), Call()]),
    ("broadcast_to", [Call(Y, shape=(2, 4))]),
    ("concat", [Call([X, X]), Call([COUNTS, BOX[0]], axis=-1), Call([X, Y], axis=None)]),
    ("stack", [Call([X, X]), Call([Y, Y], axis=1)]),
    ("unstack", [Call(X), Call(BOX, axis=-1)]),
    ("expand_dims", [Call(X, axis=1), Call(X, (0, -1))]),
    ("squeeze", [Call(X[:1], axis=0)]),
    ("flip", [Call(X), Call(BOX, axis=(0, -1))]),
    ("moveaxis", [Call(BOX, 0, -1), Call(BOX, (2, 0), (0, 1))]),
    ("permute_dims", [Call(BOX, axes=(1, 2, 0))]),
    ("matrix_transpose", [Call(BOX)]),
    ("reshape", [Call(BOX, shape=(4, -1)), Call(X, (12,), copy=True)]),
    ("roll", [Call(X, 5), Call(BOX, shift=(1, -6), axis=(0, 2)), Call(BOX, 1, axis=(1, 2))]),
    ("tile", [Call(X, (2,)), Call(Y, (2, 1, 3)), Call(X, (0, 2))]),
    ("repeat", [Call(X, 2), Call(X, np.int64([2, 0, 1]), axis=0)]),
    ("take", [Call(X, np.int64([3, 0, -1]), axis=1)]),
    ("take_along_axis", [Call(X, np.int64([[3], [0], [1]]))]),
    ("argmax argmin", [Call(X), Call(COUNTS, axis=0, keepdims=True)]),
    ("max min sum prod count_nonzero", [Call(X), Call(BOX, axis=(0, 2), keepdims=True)]),
    ("sum prod", [Call(COUNTS, axis=1, dtype=I16), Call(X[:0], axis=0), Call(SHIFTS.astype(U16))]),
    ("mean std var", [Call(X), Call(X, axis=1, keepdims=True)]),
    ("std var", [Call(X, axis=0, correction=1)]),
    ("all any", [Call(MASK), Call(COUNTS, axis=1, keepdims=True), Call(X[:0], axis=0)]),
    (
        "cumulative_sum cumulative_prod",
        [Call(SHIFTS), Call(BOX, axis=1, include_initial=True), Call(Y, dtype=F64)],
    ),
    ("diff", [Call(X), Call(COUNTS, axis=0, n=2, prepend=COUNTS[1:], append=COUNTS[:1])]),
    ("sort argsort", [Call(X), Call(COUNTS, axis=0, descending=True, stable=True)]),
    ("nonzero", [Call(COUNTS), Call(MASK)]),
    (
        "searchsorted",
        [Call(np.sort(Y), X), Call(Y, X, side="right", sorter=np.int64([1, 2, 0, 3]))],
    ),
    ("isin", [Call(COUNTS, SHIFTS), Call(COUNTS, 5)]),
    ("unique_all unique_counts unique_inverse", [Call(X), Call(BOX)]),
    ("unique_values", [Call(np.sort(Y)[:1].repeat(3))]),
    ("matmul", [Call(X, Y), Call(BOX, COUNTS.T)]),
    ("tensordot", [Call(BOX, COUNTS), Call(X, X, axes=((0,), (0,))), Call(Y, X, axes=0)]),
    ("vecdot", [Call(X, Y), Call(BOX, COUNTS, axis=-2)]),
]
CALLS = [(name, call) for names, calls in ROWS for name in names.split() for call in calls]


def assert_agrees(actual, expected):
    if isinstance(actual, td.Tensor):
        values = np.from_dlpack(expected)
        tolerance = 1e-6 if values.dtype.kind == "f" else 0
        np.testing.assert_allclose(actual.numpy(), values, rtol=tolerance, strict=True)
    elif isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        assert getattr(actual, "_fields", ()) == getattr(expected, "_fields", ())
        for pair in zip(actual, expected, strict=True):
            assert_agrees(*pair)
    elif isinstance(actual, td.DType):
        assert getattr(strict, str(actual)) == expected
    elif isinstance(actual, td.FloatInfo | td.IntegerInfo):
        for field, value in vars(expected).items():
            assert_agrees(getattr(actual, field), value)
    else:
        assert (type(actual), actual) == (type(expected), expected)


def test_the_rows_cover_the_standard():
    assert strict.__array_api_version__ == td.__array_api_version__
    assert {name for name, _ in CALLS} == FUNCTIONS


@pytest.mark.parametrize(("name", "call"), CALLS, ids=[name for name, _ in CALLS])
def test_a_function_agrees_with_the_standard(name, call):
    with np.errstate(all="ignore"):
        assert_agrees(call.on(td, name), call.on(strict, name))


def test_the_namespace_and_its_constants():
    x = td.ones(2)
    assert x.__array_namespace__() is td is x.__array_namespace__(api_version="2023.12")
    with pytest.raises(td.ArgumentError, match=r"api_version .* got 1999\.12"):
        x.__array_namespace__(api_version="1999.12")
    np.testing.assert_equal([td.e, td.pi, td.inf, td.nan], [np.e, np.pi, np.inf, np.nan])
    assert x[td.newaxis].shape == (1, 2)
    assert (x > 0).dtype is td.bool
    assert x.to_device(x.device) is x
    with pytest.raises(td.ArgumentError, match="choose one by `with stream:`"):
        x.to_device(x.device, stream=td.Stream(x.device))


def test_the_library_describes_itself():
    info, model = td.__array_namespace_info__(), strict.__array_namespace_info__()
    assert info.capabilities().keys() == model.capabilities().keys()
    td.zeros([1] * info.capabilities()["max dimensions"])
    with pytest.raises(td.ShapeError):
        td.zeros([1] * (info.capabilities()["max dimensions"] + 1))
    assert info.default_device() == td.default_device()
    assert info.default_dtypes() == {
        "real floating": td.asarray(0.5).dtype,
        "integral": td.asarray(1).dtype,
        "indexing": td.argmax(td.ones(2)).dtype,
    }
    for kind in ["bool", "unsigned integer", ("signed integer", "real floating")]:
        assert info.dtypes(device="cpu", kind=kind).keys() == model.dtypes(kind=kind).keys()


def test_a_star_import_keeps_the_built_ins_that_it_always_kept():
    names = {}
    exec("from treadle import *", names)
    assert {"tensor", "compile", "ShapeError", "einsum"} <= names.keys()
    assert not {"all", "any", "bool", "round"} & names.keys()


def test_asarray_copies_only_where_it_must():
    array = np.float32([1, 2])
    shared, copied = td.asarray(array, device="cpu"), td.asarray(array, copy=True)
    array[0] = 5
    assert (shared.tolist(), copied.tolist()) == ([5, 2], [1, 2])
    assert td.asarray(shared) is shared is td.astype(shared, td.float32, copy=False)
    assert td.asarray(shared, copy=True).data_ptr() != shared.data_ptr()
    assert td.asarray(array.astype(">f4")).tolist() == [5, 2]
    assert td.asarray(bytes([1, 255])).tolist() == [1, 255]
    for data, options in [([1], {}), (array, {"dtype": td.int32}), (shared, {"dtype": td.int32})]:
        with pytest.raises(td.ArgumentError, match="asarray: copy is False"):
            td.asarray(data, copy=False, **options)

    leaf = td.ones(2, requires_grad=True)
    td.sum(td.asarray(leaf, td.float16) * 3).backward()
    assert leaf.grad.tolist() == [3, 3]


def test_reshape_and_from_dlpack_obey_copy():
    array = np.zeros((2, 3), np.float32)
    x = td.from_dlpack(array, copy=False)
    td.reshape(x, -1, copy=True)[0] = 1
    td.from_dlpack(array, copy=True)[0, 1] = 2
    td.reshape(x, -1, copy=False)[2] = 3
    assert array[0].tolist() == [0, 0, 3]
    with pytest.raises(td.ShapeError, match="reshape: copy is false"):
        td.reshape(x.T, -1, copy=False)


@pytest.mark.parametrize("shape", [(0,), (0, 0), (3, 0), (0, 4)])
def test_an_empty_axis_of_a_mask_fits_any_size(shape):
    mask = np.zeros(shape, bool)
    assert td.asarray(X)[td.asarray(mask)].shape == X[mask].shape


def test_the_differences_that_the_manual_lists():
    assert (td.ones(2) + td.ones((), td.float64)).dtype == td.float32
    assert td.sum(td.ones(2, td.uint8)).dtype == td.int64
    assert td.var(td.asarray([1.0, 2.0]), correction=2).item() == td.inf
