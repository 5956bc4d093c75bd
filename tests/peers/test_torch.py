import contextlib
import copy
import importlib
import inspect
import pickle
from pathlib import Path

import numpy as np
import opwright_ops as ow
import pytest
import torch
from builtin_calls import assert_same, each_operator, noise
from opwright_ops import torch as owt
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.library import opcheck
from torch.nn import functional
from torch.overrides import BaseTorchFunctionMode
from torch.utils.checkpoint import checkpoint

both_routes = pytest.mark.parametrize(
    "mode", [contextlib.nullcontext, BaseTorchFunctionMode], ids=["direct", "dispatched"]
)


def leaf(*shape, dtype="float64"):
    return torch.tensor(noise(shape, dtype), requires_grad=True)


def tensors_of(call):
    return {
        name: torch.tensor(x, requires_grad=name in call.differentiable) for name, x in call.arrays.items()
    }


@each_operator
@both_routes
def test_values_and_gradients_are_those_of_the_pack(call, mode):
    outputs, seed, grads = call.expected()
    tensors = tensors_of(call)
    with mode():
        results = call.run(owt, tensors)
    assert_same([result.detach() for result in results], outputs)
    assert [result.requires_grad for result in results] == [output.dtype.kind != "i" for output in outputs]
    wanted = [tensors[name] for name in call.differentiable]
    assert_same(torch.autograd.grad(results[0], wanted, torch.tensor(seed)), grads)


@each_operator
def test_opcheck_and_gradcheck(call):
    tensors = tensors_of(call)
    arguments = [getattr(torch, x) if x == "complex128" else x for x in call.arguments(tensors)]
    opcheck(getattr(owt.ops, call.name), arguments)

    def run(*values):
        return call.run(owt, tensors | dict(zip(call.differentiable, values, strict=True)))

    assert gradcheck(run, [tensors[name] for name in call.differentiable], fast_mode=True)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("scale", lambda: (leaf(2, 3),)),
        ("scale", lambda: (leaf(), 0.5, 1, True)),
        ("scale", lambda: (leaf(0, 3),)),
        ("triple", lambda: (leaf(3),)),
        ("weigh", lambda: (leaf(2, 3), leaf(3))),
        ("weigh", lambda: (leaf(2, 3), leaf(3).detach(), leaf(3))),
        ("split_sign", lambda: (leaf(5),)),
        ("split_sign", lambda: (leaf(5), False)),
        ("backwards", lambda: (leaf(5),)),
    ],
)
def test_each_kind_of_entry_passes_opcheck(features, name, arguments):
    opcheck(getattr(features.torch, name), arguments())


def test_optional_inputs_and_intermediate_outputs(features):
    assert gradcheck(features.torch.weigh, (leaf(2, 3), leaf(3)))
    assert gradcheck(features.torch.weigh, (leaf(2, 3), leaf(3), leaf(3)))
    assert gradcheck(features.torch.soften, leaf(4))
    assert features.torch.soften(leaf(4)).shape == (4,)


def test_an_unused_output_gives_zeros_or_nothing_as_its_backward_asks(features):
    x = torch.tensor([1.0, -1.0], requires_grad=True)
    above, below, positives = features.torch.split_sign(x, count=False)
    assert positives is None
    assert torch.autograd.grad(above.sum(), x, retain_graph=True)[0].tolist() == [1, 100]
    assert torch.autograd.grad(below.sum(), x)[0].tolist() == [0, 1]


def test_second_derivatives(features, oddities):
    assert gradgradcheck(oddities.torch.grow, leaf(3))
    assert gradgradcheck(lambda x: owt.avg_pool2d(x, 3, 2, 1), leaf(1, 2, 5, 4))
    assert gradgradcheck(features.torch.triple, leaf(3))
    x = leaf(2, 3)
    (grad,) = torch.autograd.grad(features.torch.weigh(x, leaf(3)).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match=r"gradient of weigh cannot be differentiated.*detach"):
        grad.sum().backward()


def test_torch_func(features):
    x, weight = leaf(2, 4, 3).detach(), leaf(3).detach()

    def each_samples_gradient(ops):
        def loss(weight, x):
            return ops(x, weight).square().sum()

        return torch.func.vmap(torch.func.grad(loss), (None, 1))(weight, x)

    def ours(x, weight):
        return owt.max_pool1d(features.torch.triple(features.torch.weigh(x, weight))[None], 2, 1)

    expected = each_samples_gradient(lambda x, weight: functional.max_pool1d(3 * x * weight, 2, 1))
    torch.testing.assert_close(each_samples_gradient(ours), expected)
    torch.testing.assert_close(torch.func.jacrev(features.torch.soften)(weight), weight.cos().diag())


def test_a_missing_or_wrong_gradient_is_an_error(features):
    with pytest.raises(RuntimeError, match="pick has no gradient"):
        features.torch.pick(leaf(3), torch.tensor([0])).sum().backward()
    with pytest.raises(RuntimeError, match="gave it a gradient of shape"):
        features.torch.first(leaf(3)).sum().backward()


def dual(function, x):
    with forward_ad.dual_level():
        return function(forward_ad.make_dual(x, x))


FORWARD_MODES = {
    "dual": dual,
    "jvp": lambda function, x: torch.func.jvp(function, (x,), (x,)),
    "jacfwd": lambda function, x: torch.func.jacfwd(function)(x),
    "jvp of vmap": lambda function, x: torch.func.jvp(torch.vmap(function), (x,), (x,)),
    "outer jvp": lambda function, x: torch.func.jvp(
        lambda y: torch.func.jvp(lambda z: z * function(y), (x,), (x,))[1], (x,), (x,)
    ),
}


@pytest.mark.parametrize("how", FORWARD_MODES)
def test_forward_mode_is_refused_by_any_name(features, how):
    for function in (features.torch.soften, torch.ops.runtime_pack.soften):
        with pytest.raises(NotImplementedError, match="soften has no forward-mode derivative"):
            FORWARD_MODES[how](function, torch.ones(2, 2) if "vmap" in how else torch.ones(2))


def test_forward_mode_may_pass_an_operator_by(features):
    x = torch.ones(2)
    _, tangent = torch.func.jvp(lambda y: y * torch.vmap(features.torch.scale)(x), (x,), (x,))
    assert tangent.tolist() == [2, 2]


@both_routes
def test_a_sparse_gradient_arrives(features, mode):
    table = leaf(3, 2)
    with mode():
        rows = functional.embedding(torch.tensor([2, 0, 2]), features.torch.scale(table), sparse=True)
        rows.sum().backward()
    assert table.grad.tolist() == [[2, 2], [0, 0], [4, 4]]


def test_changing_a_kept_input_is_noticed(features):
    x = leaf(2, 3) * 1
    out = features.torch.weigh(x, leaf(3))
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_a_result_can_be_changed_in_place():
    x = leaf(1, 1, 4, 4).bfloat16()
    (grad,) = torch.autograd.grad(owt.avg_pool2d(x, 2).mul_(4).sum(), x)
    assert grad.eq(1).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.uint8])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_dtypes_and_layouts(dtype, layout):
    x = (leaf(2, 3, 9, 16).detach().abs() * 20).to(dtype, memory_format=layout)[..., 1::2]
    out, mask = owt.max_pool2d(x, 3, 2, return_mask=True)
    expected, indices = functional.max_pool2d(x.float(), 3, 2, return_indices=True)
    torch.testing.assert_close((out, mask), (expected.to(dtype), indices.int()), rtol=0, atol=0)


def test_small_float16_numbers_survive_set_flush_denormal():
    z = torch.ones(8, 16, 64, 64, dtype=torch.float16, requires_grad=True)
    seed = torch.full((8, 16, 32, 32), 4 / z.numel(), dtype=torch.float16)
    assert torch.set_flush_denormal(True)
    try:
        (grad,) = torch.autograd.grad(owt.avg_pool2d(z, 2), z, seed)
        pooled = owt.avg_pool2d(grad, 2)
    finally:
        torch.set_flush_denormal(False)
    assert grad.unique().tolist() == pooled.unique().tolist() == [1 / z.numel()]


def test_conjugated_and_negated_views(oddities, features):
    z = leaf(4, dtype="complex128")
    torch.testing.assert_close(oddities.torch.scale(z.conj()), 10 * z.conj() ** 2)
    assert z.conj().imag.is_neg()
    torch.testing.assert_close(features.torch.scale(z.conj().imag), -2 * z.imag)
    assert gradcheck(lambda z: oddities.torch.scale(z.conj()).conj(), z)


@both_routes
def test_a_tensor_of_zeros_that_has_no_memory(features, mode):
    """The second derivative of `abs` is one."""
    x = leaf(1, 2, 6, 6)

    def second(pool):
        (grad,) = torch.autograd.grad(pool(x * x, 2).abs().sum(), x, create_graph=True)
        return torch.autograd.grad(grad.sum(), x)

    with mode():
        torch.testing.assert_close(second(owt.avg_pool2d), second(functional.avg_pool2d))
        for dtype in (torch.float64, torch.bfloat16):
            assert features.torch.scale(torch._efficientzerotensor(50, dtype=dtype), 2.0, 1).eq(1).all()


@both_routes
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_storage_can_be_freed_and_filled_again_as_fsdp_does(mode, dtype):
    x = torch.ones(1, 1, 4, dtype=dtype, requires_grad=True)
    storage, seed = x.untyped_storage(), torch.ones(1, 1, 2, dtype=dtype)
    with mode():
        out = owt.lp_pool1d(x, 1.0, 2)
        size = storage.nbytes()
        storage.resize_(0)
        with pytest.raises(ValueError, match="the storage of x has been freed"):
            owt.lp_pool1d(x, 1.0, 2)
        storage.resize_(size)
        x.data.fill_(1)
        assert torch.autograd.grad(out, x, seed)[0].eq(1).all()
    assert storage.resizable() and seed.untyped_storage().resizable()


def test_neither_inputs_nor_outputs_are_copied(features, monkeypatch):
    operator, seen = features._operators.PACK.operators["scale"], []
    run = operator.run

    def watched(arrays, attributes):
        outputs = run(arrays, attributes)
        seen.extend(array.ctypes.data for array in (*arrays, *outputs))
        return outputs

    monkeypatch.setattr(operator, "run", watched)
    for x in (leaf(3), leaf(3).bfloat16()):
        out = features.torch.scale(x)
        assert seen[-2:] == [x.data_ptr(), out.data_ptr()]


def test_stft_and_istft_against_torch():
    x, window = leaf(2, 50), torch.hann_window(16, dtype=torch.float64).add(0.1).requires_grad_()
    spectrum = owt.stft(x, 16, window=window)
    torch.testing.assert_close(spectrum, torch.stft(x, 16, window=window, return_complex=True))
    torch.testing.assert_close(owt.signal.istft(spectrum, 16, window=window, length=50), x)
    assert gradcheck(lambda x, w: owt.stft(x, 16, window=w), (x, window), fast_mode=True)
    assert owt.stft(x.float(), 16, window=np.hanning(16)).dtype == torch.complex128


def test_a_result_stays_on_its_gpu_and_other_devices_are_refused(features):
    with FakeTensorMode():
        x = torch.empty(1, 1, 4, 4, device="cuda")
        assert owt.max_pool2d(x, 2).device == x.device
    with pytest.raises(ValueError, match="weigh: weight is on meta"):
        features.torch.weigh(leaf(2, 3), leaf(3).to("meta"))


def test_whatever_watches_the_dispatcher_sees_the_call():
    x = leaf(1, 1, 4).detach()
    with torch.profiler.profile() as profile:
        owt.max_pool1d(x, 2)
    assert "opwright_ops::pool1d" in {event.name for event in profile.events()}
    for before_dispatch in (False, True):
        traced = make_fx(lambda x: owt.max_pool1d(x, 2), pre_dispatch=before_dispatch)(x)
        assert "opwright_ops.pool1d" in traced.code


def test_batched_gradients(features):
    jacobian = torch.autograd.functional.jacobian(features.torch.scale, leaf(3), vectorize=True)
    assert torch.equal(jacobian, 2 * torch.eye(3))


def test_meta_tensors_give_shapes(features):
    x = torch.empty(3, device="meta", requires_grad=True)
    assert torch.autograd.grad(features.torch.split_sign(x)[1].sum(), x)[0].is_meta
    out = owt.max_pool2d(torch.empty(2, 3, 9, 9, device="meta"), 3, 2)
    assert (out.shape, out.device.type) == ((2, 3, 4, 4), "meta")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((torch.ones(2, dtype=torch.int32),), TypeError, "x must have dtype float32"),
        ((torch.ones(2).to(torch.float8_e5m2),), TypeError, "x's dtype must be one of"),
        ((torch.ones(2).to_sparse(),), TypeError, "x must be a dense tensor"),
        ((torch.ones(2), 1.0, True), TypeError, "shift must be an integer"),
    ],
)
def test_bad_arguments(features, arguments, error, message):
    with pytest.raises(error, match=f"scale: {message}"):
        features.torch.scale(*arguments)


def test_a_list_is_not_a_tensor(features):
    with pytest.raises(TypeError, match=r"weigh: weight must be a torch\.Tensor, got the list"):
        features.torch.weigh(leaf(2, 1), [1.0])


def test_a_kernels_error_keeps_its_type(features):
    with pytest.raises(IndexError, match="pick"):
        features.torch.pick(leaf(3), torch.tensor([3]))


def test_an_operator_with_no_inputs_gives_a_tensor(features):
    torch.testing.assert_close(features.torch.fill(1, 3, 2.0), torch.full((2, 3), 2.0, dtype=torch.float64))


def test_two_packs_may_share_a_name(features, oddities):
    x = torch.tensor([3.0])
    assert (features.torch.scale(x).item(), oddities.torch.scale(x).item()) == (6, 90)
    assert (torch.ops.runtime_pack.scale(x).item(), torch.ops.torch_oddities.scale(x).item()) == (6, 90)


def test_names_and_defaults_that_torch_cannot_spell(oddities):
    x = torch.tensor([2.0], dtype=torch.float64)
    assert oddities.torch.name(self=x, times=3).tolist() == [6.5000001, 0, 0, 0]
    assert oddities.torch.name(x, np.inf, "", 1, [], [True]).tolist() == [2]
    assert owt.cast(x, torch.complex64).dtype == owt.cast(x, "complex64").dtype == torch.complex64


def test_layers_are_modules():
    model = torch.nn.Sequential(owt.nn.MaxPool2D(3, stride=2), owt.nn.AdaptiveAvgPool2d(1))
    x = leaf(1, 2, 7, 7)
    for clone in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        torch.testing.assert_close(clone(x), functional.max_pool2d(x, 3, 2).mean((2, 3), keepdim=True))
    assert "MaxPool2D(kernel_size=3, stride=2" in repr(model)


def test_functions_keep_their_signatures_and_can_be_pickled():
    for ours, plain in ((owt.stft, ow.signal.stft), (owt.ops.stft, ow.ops.stft)):
        assert (inspect.signature(ours), ours.__doc__) == (inspect.signature(plain), plain.__doc__)
        assert pickle.loads(pickle.dumps(ours)) is ours


def pooled(samples):
    return owt.max_pool2d(torch.stack(samples), 3, 2)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
def test_forked_workers_after_the_parent_has_used_threads():
    images, before = leaf(8, 16, 128, 128, dtype="float32").detach(), ow.get_num_threads()
    ow.set_num_threads(2)
    try:
        expected = pooled(list(images))
        options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
        batches = list(torch.utils.data.DataLoader(list(images), 4, collate_fn=pooled, **options))
    finally:
        ow.set_num_threads(before)
    assert torch.equal(torch.cat(batches), expected)


def drawn_windows(_=None):
    return owt.fractional_max_pool2d(torch.arange(997.0).view(1, 1, 1, -1), (1, 300))


def test_random_numbers_are_torchs():
    torch.manual_seed(0)
    first, second = drawn_windows(), drawn_windows()
    torch.manual_seed(0)
    assert torch.equal(drawn_windows(), first) and not torch.equal(first, second)


def test_the_packs_own_random_numbers_are_left_alone():
    x = noise((1, 1, 1, 997))
    ow.seed(0)
    expected = ow.nn.functional.fractional_max_pool2d(x, (1, 300))
    ow.seed(0)
    drawn_windows()
    assert_same([ow.nn.functional.fractional_max_pool2d(x, (1, 300))], [expected])


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_windows_again(reentrant):
    x = leaf(1, 1, 50, 50)
    out = checkpoint(owt.nn.FractionalMaxPool2D(21), x, use_reentrant=reentrant)
    out.sum().backward()
    assert torch.equal(x[x.grad != 0].sort().values, out.unique())


def test_a_draw_under_vmap_serves_every_item():
    x = leaf(1, 1, 50, 50).expand(2, -1, -1, -1, -1)
    assert torch.equal(*torch.vmap(owt.nn.FractionalMaxPool2D(21))(x))


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
def test_forked_workers_draw_different_windows_in_each_epoch():
    torch.manual_seed(0)
    drawn_windows()
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
    loader = torch.utils.data.DataLoader(range(2), collate_fn=drawn_windows, **options)
    assert len(torch.cat([*loader, *loader]).unique(dim=0)) == 4


def test_what_a_name_means(oddities):
    from opwright_ops.torch.nn.functional import max_pool2d

    assert max_pool2d is owt.max_pool2d is ow.torch.nn.functional.max_pool2d
    assert owt.stft is owt.signal.stft is not owt.ops.stft
    assert owt.pool2d is owt.ops.pool2d
    odd = oddities.torch
    assert (odd.twice, odd.big, odd.scale) == (odd.one.twice, odd.two.big, odd.ops.scale)


def test_a_frozen_weight_costs_no_gradient(build_pack, untouched):
    package = build_pack(Path(__file__).parents[1] / "packs" / "unwanted")
    dense = importlib.import_module(f"{package.__name__}.torch").ops.dense
    x, weight, bias = torch.randn(5, 7, requires_grad=True), torch.randn(7, 3), torch.randn(3)
    seed = torch.ones(5, 3)  # dense, since a call with a strided one allocates its outputs twice
    found = torch.autograd.grad(dense(x, weight, bias), x, seed)
    assert untouched() == [(7, 3), (3,)]
    torch.testing.assert_close(found, torch.autograd.grad((x @ weight + bias).tanh().sum(), x))
