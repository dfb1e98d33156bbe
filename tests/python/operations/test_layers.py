"""The bindings of the network layers, their errors, and their behaviour under `compile`.

The case list checks their values in every type and layout.
"""

import numpy as np
import pytest
from comparing import assert_close, assert_same, check

import treadle as td

IMAGE = np.random.default_rng(1).standard_normal((2, 4, 5, 6), dtype=np.float32)
CHANNELS = np.array([0.5, 1, 2, -1], np.float32)
PER_CHANNEL = CHANNELS[:, None, None]


def resized(x, axis, positions):
    """Linear interpolation along one axis."""
    grid = np.arange(x.shape[axis])
    return np.apply_along_axis(lambda line: np.interp(positions, grid, line), axis, x)


def standardised(x, axes, eps):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def test_conv_transpose(normal):
    x, weight, bias = normal(2, 5), normal(2, 1, 3), normal(2)
    spread = np.zeros((2, 5 * 3 + 4), np.float32)
    for tap in range(3):
        spread[:, 2 * tap : 2 * tap + 15 : 3] += x * weight[:, :, tap]
    check(
        td.conv_transpose1d, [x, weight, bias, 3, 1, 2, 2, 2], {}, spread[:, 1:-1] + bias[:, None]
    )
    check(td.conv_transpose2d, [IMAGE, PER_CHANNEL[..., None]], {"groups": 4}, IMAGE * PER_CHANNEL)
    cube = normal(1, 1, 2, 2, 2)
    check(td.conv_transpose3d, [IMAGE[:1], cube], {"stride": 2}, np.kron(IMAGE[:1], cube[0]))


def test_pools():
    lines, blocks = IMAGE[0].reshape(4, 5, 3, 2), IMAGE.reshape(2, 2, 2, 5, 1, 2, 3)
    check(td.max_pool1d, [IMAGE[0], 2], {}, lines.max(-1))
    check(td.avg_pool1d, [IMAGE[0], 2], {}, lines.mean(-1))
    check(td.adaptive_avg_pool1d, [IMAGE[0], 3], {}, lines.mean(-1))
    check(td.max_pool3d, [IMAGE, (2, 1, 3)], {}, blocks.max((2, 4, 6)))
    check(td.avg_pool3d, [IMAGE, (2, 1, 3)], {}, blocks.mean((2, 4, 6)))
    check(td.adaptive_avg_pool3d, [IMAGE, (2, None, 2)], {}, blocks.mean((2, 4, 6)))
    check(td.adaptive_avg_pool2d, [IMAGE, [None, 1]], {}, IMAGE.mean(-1, keepdims=True))


def test_the_first_largest_element_of_a_volume_gets_the_gradient():
    x = td.tensor([[[[0.0, 0], [0, 1]], [[1, 1], [0, 0]]]])
    x.requires_grad = True
    td.sum(td.max_pool3d(x, 2)).backward()
    assert x.grad.numpy().ravel().tolist() == [0, 0, 0, 1, 0, 0, 0, 0]


def test_interpolate():
    check(td.interpolate, [IMAGE], {"scale_factor": (2, 3)}, IMAGE.repeat(2, 2).repeat(3, 3))
    check(td.interpolate, [IMAGE[0], 2, None, "nearest-exact"], {}, IMAGE[0, :, :, 1::3])
    corners = resized(resized(IMAGE, 2, np.linspace(0, 4, 7)), 3, np.linspace(0, 5, 4))
    check(td.interpolate, [IMAGE, (7, 4), None, "bilinear", True], {}, corners)
    for recomputes, scale in ((None, 1 / 1.4), (True, 6 / 8)):
        expected = resized(IMAGE[0], 2, (np.arange(8) + 0.5) * scale - 0.5)
        check(td.interpolate, [IMAGE[0], None, 1.4, "linear", False, recomputes], {}, expected)
    halves = np.array([[3, 3, 1, 0], [0, 1, 3, 3]]) / 7
    options = {"size": (5, 2), "mode": "bilinear", "antialias": True}
    check(td.interpolate, [IMAGE[..., :4]], options, IMAGE[..., :4] @ halves.T)


def test_nearest_positions_are_exact():
    ramp = np.arange(14, dtype=np.float32).reshape(1, 1, 14)
    assert_same(td.interpolate(td.tensor(ramp), 46), ramp[..., np.arange(46) * 14 // 46])
    by_factor = td.interpolate(td.tensor(ramp), scale_factor=1.1)
    assert_same(by_factor, ramp[..., np.arange(15) * 10 // 11])


def test_grid_sample():
    rows, columns = np.meshgrid(np.linspace(-1, 1, 5), np.linspace(-1, 1, 6), indexing="ij")
    grid = np.tile(np.stack([columns, rows], -1).astype(np.float32), (2, 1, 1, 1))
    check(td.grid_sample, [IMAGE, grid, "bicubic", "zeros", True], {}, IMAGE)
    check(td.grid_sample, [IMAGE, grid + 4], {}, np.zeros_like(IMAGE))
    corner = np.broadcast_to(IMAGE[..., -1:, -1:], IMAGE.shape)
    check(td.grid_sample, [IMAGE, grid + 4], {"padding_mode": "border"}, corner)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_a_point_at_no_finite_place_reads_zero_and_passes_no_gradient_on(mode):
    x = td.tensor(IMAGE[:1])
    x.requires_grad = True
    grid = td.tensor([[[[np.nan, 0], [0, np.inf], [-np.inf, 0], [1e30, -1e30]]]])
    y = td.grid_sample(x, grid, mode)
    td.sum(y).backward()
    assert not y.numpy().any()
    assert not x.grad.numpy().any()


def test_pixel_shuffle():
    expected = IMAGE.reshape(2, 1, 2, 2, 5, 6).transpose(0, 1, 4, 2, 5, 3).reshape(2, 1, 10, 12)
    check(td.pixel_shuffle, [IMAGE, 2], {}, expected)


def test_norms():
    small = IMAGE * 1e-4
    root = np.sqrt((small**2).mean(-1, keepdims=True) + np.finfo(np.float32).eps)
    check(td.rms_norm, [small, 6, IMAGE[0, 0, 0]], {}, small / root * IMAGE[0, 0, 0])
    groups = standardised(IMAGE.reshape(2, 2, -1), -1, 0.5).reshape(IMAGE.shape)
    check(td.group_norm, [IMAGE, 2, CHANNELS, -CHANNELS, 0.5], {}, (groups - 1) * PER_CHANNEL)
    check(td.instance_norm, [IMAGE], {}, standardised(IMAGE, (2, 3), 1e-5))
    check(td.normalize, [IMAGE], {}, IMAGE / np.linalg.norm(IMAGE, axis=1, keepdims=True))
    for p in (0, 1, -2, -np.inf):
        norms = np.linalg.norm(IMAGE, p, -1, keepdims=True)
        check(td.normalize, [IMAGE, p, -1, 0.25], {}, IMAGE / np.maximum(norms, 0.25))


def test_instance_norm_keeps_running_statistics():
    mean, variance = td.zeros(4), td.ones(4)
    td.instance_norm(td.tensor(IMAGE), mean, variance, momentum=0.25)
    assert_close(mean, IMAGE.mean((0, 2, 3)) / 4)
    assert_close(variance, 0.75 + IMAGE.var((2, 3), ddof=1).mean(0) / 4)
    expected = (IMAGE - PER_CHANNEL) / np.sqrt(PER_CHANNEL**2 + 1e-5)
    check(td.instance_norm, [IMAGE, CHANNELS, CHANNELS**2, None, None, False], {}, expected)


def test_losses():
    x, target = IMAGE[0, :, :, 0].T, np.abs(np.sin(IMAGE[1, :, :, 0].T))
    check(td.mse_loss, [x, target], {}, np.mean((x - target) ** 2))
    check(td.l1_loss, [x, target], {"reduction": "none"}, np.abs(x - target))
    labels = np.array([3, 0, 1, 1, 2])
    picked = (-x * CHANNELS)[np.arange(5), labels][labels != 1]
    options = {"ignore_index": 1, "reduction": "sum"}
    check(td.nll_loss, [x, labels, CHANNELS], options, picked.sum())
    each = 3 * target * np.logaddexp(0, -x) + (1 - target) * np.logaddexp(0, x)
    options = {"pos_weight": td.tensor(3.0)}
    check(
        td.binary_cross_entropy_with_logits,
        [x, target, CHANNELS],
        options,
        (each * CHANNELS).mean(),
    )


ERRORS = [
    (lambda x: td.conv_transpose2d(x, x), td.ShapeError, "weight must be .input channels"),
    (lambda x: td.conv_transpose2d(x, td.ones((4, 1, 1, 1)), padding=3), td.ShapeError, "leave"),
    (
        lambda x: td.conv_transpose2d(x, td.ones((4, 1, 1, 1)), output_padding=1),
        td.ArgumentError,
        "output_padding",
    ),
    (lambda x: td.max_pool3d(x[0], 1), td.ShapeError, "max_pool3d: the input must have 4 or 5"),
    (lambda x: td.adaptive_avg_pool2d(x, [None] * 5), td.ShapeError, "output_size needs one"),
    (lambda x: td.interpolate(x), td.ArgumentError, "got neither"),
    (lambda x: td.interpolate(x, 2, 2.0), td.ArgumentError, "got both"),
    (lambda x: td.interpolate(x, 0), td.ArgumentError, "size must be at least 1"),
    (lambda x: td.interpolate(x, scale_factor=np.nan), td.ArgumentError, "scale_factor must give"),
    (lambda x: td.interpolate(x, scale_factor=(1, 2, 3)), td.ShapeError, "each of 2 axes"),
    (lambda x: td.interpolate(x, 2, mode="cubic"), td.ArgumentError, 'got "cubic"'),
    (lambda x: td.interpolate(x[0], 2, mode="bilinear"), td.ShapeError, "with 4 axes"),
    (lambda x: td.interpolate(x, 2, align_corners=True), td.ArgumentError, "align_corners needs"),
    (
        lambda x: td.interpolate(td.broadcast_to(x[0, 0, 0, 0], (1, 1, 2**58)), 2),
        td.ShapeError,
        "below 2.50",
    ),
    (lambda x: td.interpolate(x > 0, 2), td.DTypeError, "float type or uint8"),
    (lambda x: td.grid_sample(x, x), td.ShapeError, "grid must be"),
    (lambda x: td.grid_sample(x, x[..., :2], padding_mode="wrap"), td.ArgumentError, '"wrap"'),
    (lambda x: td.pixel_shuffle(x, 3), td.ShapeError, "multiple of upscale_factor squared"),
    (lambda x: td.rms_norm(x, 5), td.ShapeError, "rms_norm: normalized_shape"),
    (lambda x: td.group_norm(x, 3), td.ShapeError, "must divide the channels"),
    (lambda x: td.group_norm(x, 2, x[0, 0, 0]), td.ShapeError, "weight must have one value"),
    (lambda x: td.instance_norm(x, use_input_stats=False), td.ArgumentError, "running_mean"),
    (lambda x: td.mse_loss(x[..., :1], x), td.ShapeError, "target must broadcast"),
    (lambda x: td.l1_loss(x, x, reduction="all"), td.ArgumentError, "l1_loss: reduction"),
    (lambda x: td.nll_loss(x, x), td.DTypeError, "target must be integers"),
    (lambda x: td.nll_loss(x[0, 0], td.full(5, 6)).item(), td.ShapeError, "nll_loss: ind"),
]


@pytest.mark.parametrize(("call", "error", "text"), ERRORS, ids=[row[2] for row in ERRORS])
def test_errors_name_their_cause(call, error, text):
    with pytest.raises(error, match=text):
        call(td.tensor(IMAGE))


@pytest.fixture(params=["default", "vulkan"])
def place(request):
    if request.param == "default":
        return td.default_device()
    try:
        return td.device(request.param)
    except td.DeviceError as error:
        pytest.skip(str(error))


def test_a_compiled_decoder_follows_the_eager_one(place, normal):
    weight, bias = (td.tensor(normal(*shape), device=place) for shape in ((4, 12, 4, 4), (12,)))

    def decode(x):
        x = td.relu(td.conv_transpose2d(x, weight, bias, 2, 1))
        x = td.interpolate(x, (13, 8), mode="bilinear") + 1
        return td.silu(td.group_norm(x, 3, bias, bias))

    compiled = td.compile(decode)
    for scale in (1, 2):
        x = td.tensor(IMAGE * scale, device=place)
        assert_close(compiled(x), decode(x).numpy())
        weight *= -1


FUSED = {
    "conv_transpose2d": lambda x: td.conv_transpose2d(x, x[0].reshape(4, 5, 2, 3), padding=1),
    "interpolate": lambda x: td.interpolate(x, 9, mode="bicubic"),
    "rms_norm": lambda x: td.rms_norm(x, 6),
    "group_norm": lambda x: td.group_norm(x, 2),
    "max_pool1d": lambda x: td.max_pool1d(x[0], 2),
    "mse_loss": lambda x: td.mse_loss(x, x[0]),
}


@pytest.mark.parametrize("name", FUSED)
def test_elementwise_work_after_a_layer_costs_no_launch(name):
    x = td.tensor(IMAGE, device="cpu")

    def launches(function):
        compiled = td.compile(function)
        compiled(x)
        before = td.stats("cpu").launches
        result = compiled(x)
        count = td.stats("cpu").launches - before
        assert_close(result, function(x).numpy())
        return count

    assert launches(lambda x: td.tanh(FUSED[name](x)) + 1) == launches(FUSED[name])
