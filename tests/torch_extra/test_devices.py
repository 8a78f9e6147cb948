"""Work stays on the weights' device."""

from contextlib import contextmanager

import pytest

from tests.torch_extra.loops import OPTIMIZERS, network, nn, setup, torch, train

# These wait for a GPU, to read a value, a size or an error code.
SYNCHRONIZING = {
    "aten::_local_scalar_dense",
    "aten::_linalg_check_errors",
    "aten::cholesky_inverse",
    "aten::cholesky_solve",
    "aten::nonzero",
    "aten::masked_select",
    "aten::equal",
    "aten::_linalg_svd",
    "aten::_linalg_eigh",
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@contextmanager
def no_waiting():
    from torch.utils._python_dispatch import TorchDispatchMode

    class Refuse(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            assert func._schema.name not in SYNCHRONIZING, func
            return func(*args, **kwargs or {})

    with Refuse():
        yield


@contextmanager
def no_waiting_for_cuda():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def guarded_steps(optimizer, reg, guard):
    """The optimizer's own step is left out: Adam reads its step count, which is on the host."""
    for step in range(4):
        with guard():
            reg.penalty().backward()
        optimizer.step()
        with guard():
            reg.step()
            if step == 2:
                reg.freeze()


@pytest.mark.parametrize(
    "wait",
    [torch.Tensor.nonzero, torch.linalg.cholesky, torch.linalg.inv, lambda W: float(W[0, 0])],
)
def test_the_guard_notices_a_wait(wait):
    with pytest.raises(AssertionError), no_waiting():
        wait(torch.eye(2))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("settings", [{"exclusive": 0}, {"every": 2}])
@pytest.mark.parametrize("kind", ["momentum", "adam", "nadam", "radam", "rmsprop", "adagrad"])
def test_a_step_never_waits_for_the_device(kind, settings, device):
    """A meta tensor has no values, so it can be neither read nor copied to the host."""
    model, optimizer, reg = setup(kind, network().to(device), **settings)
    guarded_steps(optimizer, reg, no_waiting)
    assert reg.penalty().device == model[0].weight.grad.device == torch.device(device)


def test_nor_does_it_wait_to_learn_whether_a_fused_step_was_skipped():
    _, optimizer, reg = setup("adam", options={"fused": True})
    scaler = torch.amp.GradScaler("cpu")
    scaler.scale(reg.penalty()).backward()
    scaler.step(optimizer)
    with no_waiting():
        reg.step()
    assert reg.state_dict()["steps"] == 1


@needs_gpu
@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_a_gpu_agrees_with_the_cpu(kind):
    on_gpu, on_cpu = (setup(kind, network().double().to(d), every=2) for d in ("cuda", "cpu"))
    torch.testing.assert_close(train(*on_gpu, 20).cpu(), train(*on_cpu, 20))


@needs_gpu
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("kind", ["momentum", "adam"])
def test_a_gpu_is_not_waited_for(kind, fused):
    model, optimizer, reg = setup(kind, nn.LSTM(300, 200).cuda(), options={"fused": fused})
    guarded_steps(optimizer, reg, no_waiting_for_cuda)
    assert model.weight_hh_l0.isfinite().all()
