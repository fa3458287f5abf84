import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from edged.core.network import Layer, Perceptron, convolve, shape_after


def convolved(layer, image, rim):
    """In two parts, as two threads would, over memory that held something else."""
    outputs = np.full(shape_after(layer, image, rim), np.nan, np.float32)
    rows = len(outputs) - 2 * rim
    for top, bottom in ((rows // 3, rows), (0, rows // 3)):
        convolve(layer, image, outputs, rim, top, bottom)
    return outputs


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 1), (2, 2), (4, 2), (6, 2)])
def test_a_layer_is_a_zero_padded_convolution(size, stride, seed):
    dice = np.random.default_rng(seed)
    inputs, outputs = dice.integers(1, 40, 2)
    rows, columns = stride * dice.integers(1, 22, 2)
    weight, bias = dice.normal(size=(outputs, inputs, size, size)), dice.normal(size=outputs)
    image = dice.normal(size=(rows, columns, inputs))
    margin = (size - stride) // 2
    windows = sliding_window_view(np.pad(image, [(margin,) * 2] * 2 + [(0, 0)]), (size, size), (0, 1))
    expected = np.einsum("rcihw,oihw->rco", windows[::stride, ::stride], weight) + bias

    for rectify, wanted in ((False, expected), (True, np.maximum(expected, 0))):
        layer = Layer.load({"a.weight": weight, "a.bias": bias}, "a", stride, rectify)
        rim = [(margin + seed % 2,) * 2] * 2 + [(0, 0)]
        found = convolved(layer, np.pad(image, rim).astype(np.float32), margin + seed % 2)
        np.testing.assert_allclose(found[..., :outputs], np.pad(wanted, rim), atol=5e-3 * expected.std())


def test_a_perceptron_gives_each_row_the_same_bits_in_any_batch():
    dice = np.random.default_rng(0)
    shapes = {"n.0.weight": (20, 7), "n.0.bias": 20, "n.1.weight": (3, 20), "n.1.bias": 3}
    arrays = {name: dice.normal(size=shape) for name, shape in shapes.items()}
    rows = dice.normal(size=(13, 7))
    network = Perceptron.load(arrays, "n")

    hidden = np.maximum(rows @ arrays["n.0.weight"].T + arrays["n.0.bias"], 0)
    np.testing.assert_allclose(network(rows), hidden @ arrays["n.1.weight"].T + arrays["n.1.bias"], atol=5e-3)
    assert np.array_equal(network(rows)[8:9], network(rows[8:9]))
    assert np.array_equal(network(rows * [[1], *[[1000]] * 12])[0], network(rows)[0])
    assert network(rows[:0]).shape == (0, 3)


@pytest.mark.parametrize(("size", "channels", "rim"), [(1, 4, 0), (3, 4, 1), (3, 6, 1), (3, 5, 0)])
def test_the_wrong_channels_or_rim_are_refused_before_memory_is_read(size, channels, rim):
    layer = Layer.load({"a.weight": np.ones((2, 5, size, size)), "a.bias": np.ones(2)}, "a")
    with pytest.raises(ValueError, match="another number of channels"):
        convolved(layer, np.ones((3, 3, channels), np.float32), rim)


def test_a_perceptron_refuses_spare_inputs():
    network = Perceptron.load({"n.0.weight": np.ones((2, 5)), "n.0.bias": np.ones(2)}, "n")
    with pytest.raises(ValueError, match="another number of inputs"):
        network(np.ones((1, 6)))


@pytest.mark.parametrize("inputs", [1, 2, 7, 64, 1065, 20_000])
@pytest.mark.parametrize("size", [1e-20, 1, 1e12])
def test_no_sum_overflows_when_every_input_is_the_largest_and_has_its_weights_sign(inputs, size):
    dice = np.random.default_rng(inputs)
    weight = np.vstack([dice.normal(size=(3, inputs)), np.ones(inputs), -np.ones(inputs), np.zeros(inputs)])
    rows = size * np.sign(weight)
    found = Perceptron.load({"n.0.weight": weight, "n.0.bias": np.zeros(6)}, "n")(rows)
    np.testing.assert_allclose(found, rows @ weight.T, atol=2e-3 * size * inputs)
