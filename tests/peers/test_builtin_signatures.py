"""The built-in functions and layers take Paddle's arguments, in Paddle's order, with Paddle's defaults."""

import inspect

import opwright_ops as ow
import paddle
import pytest

OURS_ALONE = {"lp_pool3d", "LPPool3D", "LPPool3d"}
LAYERS = [name for name in ow.nn.__all__ if name[0].isupper() and name not in {"Layer", *OURS_ALONE}]


def positional(function):
    """What we add is keyword-only and has a default, so that it changes no call that Paddle takes."""
    parameters = inspect.signature(function).parameters.values()
    assert all(item.default is not item.empty for item in parameters if item.kind is item.KEYWORD_ONLY)
    return [(item.name, repr(item.default)) for item in parameters if item.kind is not item.KEYWORD_ONLY]


def test_no_pooling_function_or_layer_is_missing():
    theirs = {name for name in (*paddle.nn.functional.__all__, *paddle.nn.__all__) if "pool" in name.lower()}
    assert theirs <= {*ow.nn.functional.__all__, *ow.nn.__all__}


@pytest.mark.parametrize("name", sorted(set(ow.nn.functional.__all__) - OURS_ALONE))
def test_function(name):
    assert positional(getattr(ow.nn.functional, name)) == positional(getattr(paddle.nn.functional, name))


@pytest.mark.parametrize("name", ow.signal.__all__)
def test_signal_function(name):
    assert inspect.signature(getattr(ow.signal, name)).parameters.keys() == (
        inspect.signature(getattr(paddle.signal, name)).parameters.keys()
    )
    assert positional(getattr(ow.signal, name)) == positional(getattr(paddle.signal, name))


@pytest.mark.parametrize("method", ["__init__", "forward"])
@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, method):
    ours, theirs = (getattr(getattr(module.nn, name), method) for module in (ow, paddle))
    assert positional(ours) == positional(theirs)
