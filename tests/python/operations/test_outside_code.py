"""Libraries that were written for the Array API standard run on tensors, unchanged."""

import einops
import numpy as np
from comparing import assert_close
from einops import array_api

import treadle as td


def test_einops(device, normal):
    images = normal(2, 6, 4)
    x = td.tensor(images, device=device)
    for name, arguments, sizes in [
        ("rearrange", ["b (h p) w -> (b w) p h"], {"p": 2}),
        ("reduce", ["b (h 2) w -> b w h", "mean"], {}),
        ("reduce", ["b h w -> h", "prod"], {}),
        ("repeat", ["b h w -> b (h r) w c"], {"r": 2, "c": 3}),
    ]:
        result = getattr(array_api, name)(x, *arguments, **sizes)
        assert result.device == device
        assert_close(result, getattr(einops, name)(images, *arguments, **sizes))

    packed, shapes = array_api.pack([x, x[:, 0]], "b * w")
    assert_close(packed, np.concatenate([images, images[:, :1]], axis=1))
    whole, first = array_api.unpack(packed, shapes, "b * w")
    assert first.device == device
    assert_close(whole, images)
    assert_close(first, images[:, 0])


SCIKIT_LEARN = """
    import os

    import numpy as np
    import sklearn
    from sklearn.metrics import accuracy_score, mean_squared_error, r2_score
    from sklearn.preprocessing import MinMaxScaler

    import treadle as td

    data = np.random.default_rng(0).standard_normal((20, 3), dtype=np.float32)
    device = td.device(os.environ["TESTED_DEVICE"])

    def results(x, labels):
        scaler = MinMaxScaler().fit(x)
        scaled = scaler.transform(x)
        scores = mean_squared_error(x, scaled), r2_score(x, scaled), accuracy_score(*labels)
        return scaled, scaler.inverse_transform(scaled), scores

    labels = np.int64(data.T[:2] > 0)
    expected = results(data, labels)
    with sklearn.config_context(array_api_dispatch=True):
        *tensors, scores = results(td.tensor(data, device=device), td.tensor(labels, device=device))
    assert [x.device for x in tensors] == [device] * 2
    for actual, wanted in zip([*(x.numpy() for x in tensors), scores], expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6)
"""


def test_scikit_learn(device, run_python):
    # SciPy reads its setting once, when it is imported.
    run_python(SCIKIT_LEARN, SCIPY_ARRAY_API="1", TESTED_DEVICE=str(device), TREADLE_STRICT="1")
