"""The regularizer among the other things that a training loop does."""

import copy
import io

import pytest

from tests.torch_extra.loops import (
    OPTIMIZERS,
    Nonoverlap,
    batch,
    flat,
    half_squares,
    network,
    nn,
    optim,
    setup,
    torch,
    train,
)

STARTS = {
    "random": lambda W: W,
    "zero": torch.zeros_like,
    "equal rows": lambda W: W[:1].expand_as(W),
    "huge and equal": lambda W: torch.full_like(W, 37.3),
    "huge and of rank three": lambda W: 300 * W[:, :3] @ W[:3],
    "tiny": lambda W: 1e-20 * W,
}


@pytest.mark.parametrize("shape", [(200, 200), (5, 300), (300, 5)])
@pytest.mark.parametrize("start", STARTS)
def test_singular_layers_have_a_bounded_gradient_and_train(start, shape):
    torch.manual_seed(0)
    model = nn.Linear(*shape)
    model.weight.data.copy_(STARTS[start](model.weight.data).clone())
    model, optimizer, reg = setup("adam", model, alpha=1e-4, ldd=1, exclusive=0)
    (gradient,) = torch.autograd.grad(reg.penalty(), model.weight)
    assert torch.linalg.matrix_norm(gradient - 2 * model.weight, 2) < 64
    data = torch.randn(8, shape[0]), torch.randn(8, shape[1])
    before = reg.penalty().item()
    assert train(model, optimizer, reg, 5, data).isfinite().all()
    assert reg.penalty().item() < before


def test_adam_spares_a_unit_that_is_silent_in_the_first_batch():
    model, optimizer, reg = setup("adam", ldd=0, exclusive=0, alpha=1e-5)
    nn.init.zeros_(model[2].weight)  # so that no gradient reaches the first layer
    train(model, optimizer, reg, 1)
    assert reg.summary()["sparsity"]["0.weight"] < 0.5


@pytest.mark.parametrize("lr", [0.1, torch.tensor(0.1)])
def test_each_group_shrinks_at_the_rate_that_its_step_used(lr):
    model = network()
    groups = [{"params": model[0].parameters()}, {"params": model[2].parameters(), "lr": 0.3}]
    optimizer = optim.SGD(groups, copy.copy(lr) * 1)
    scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.01)
    reg = Nonoverlap(model, optimizer, alpha=0.5, ldd=0)
    expected = [nn.functional.softshrink(model[i].weight, t) for i, t in ((0, 0.05), (2, 0.15))]
    (0 * half_squares(model, *batch())).backward()
    optimizer.step()
    scheduler.step()
    optimizer.zero_grad()
    reg.step()
    reg.step()
    torch.testing.assert_close([model[0].weight, model[2].weight], expected)


@pytest.mark.parametrize("every", [1, 3])
def test_accumulated_gradients_equal_one_batch(every):
    model, optimizer, reg = setup(every=every)
    for _ in range(8):
        optimizer.zero_grad()
        for part in zip(*(tensor.chunk(4) for tensor in batch()), strict=True):
            ((half_squares(model, *part) + reg.penalty()) / 4).backward()
        optimizer.step()
        reg.step()
    torch.testing.assert_close(flat(model), train(*setup(every=every), 8))


def test_the_ldd_gradient_is_renewed_on_time():
    model, optimizer, reg = setup(every=3)
    values = []
    for _ in range(7):
        values.append(reg.penalty().item())
        train(model, optimizer, reg, 1)
    assert [values.index(value) for value in values] == [0, 0, 0, 3, 3, 3, 6]
    with torch.no_grad():
        assert reg.penalty() == pytest.approx(0.01 * reg.summary()["ldd"].sum(), rel=1e-4)


def scaled_step(model, optimizer, reg, scaler, overflow=False, clip=None):
    optimizer.zero_grad()
    scaler.scale(half_squares(model, *batch()) + reg.penalty()).backward()
    if overflow:
        model[0].bias.grad[0] = torch.inf
    if clip:
        scaler.unscale_(optimizer)
        assert nn.utils.clip_grad_norm_(model.parameters(), clip) > clip
    scaler.step(optimizer)
    scaler.update()
    reg.step()
    return flat(model)


@pytest.mark.parametrize(("kind", "fused"), [("momentum", False), ("sgd", True), ("adam", True)])
@pytest.mark.parametrize("exclusive", [0, 0.01])
def test_a_step_that_the_scaler_skips_changes_nothing(kind, fused, exclusive):
    parts, plain = (setup(kind, options={"fused": fused}, exclusive=exclusive) for _ in range(2))
    scaler = torch.amp.GradScaler("cpu")
    for overflow in (True, False, True, False):
        before = flat(parts[0])
        assert torch.equal(scaled_step(*parts, scaler, overflow), before) == overflow
    torch.testing.assert_close(flat(parts[0]), train(*plain, 2))


@pytest.mark.parametrize("every", [1, 4])
def test_clipping_sees_the_whole_gradient_with_or_without_a_scaler(every):
    ends = []
    for enabled in (True, False):
        parts, scaler = setup(every=every), torch.amp.GradScaler("cpu", enabled=enabled)
        ends.append([scaled_step(*parts, scaler, clip=0.1) for _ in range(10)][-1])
    torch.testing.assert_close(*ends)
    assert (ends[0] == 0).any()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_leaves_the_penalty_in_full_precision(dtype):
    model, optimizer, reg = setup()
    with torch.autocast("cpu", dtype):
        inside = reg.penalty()
        gradient = torch.autograd.grad(inside, model[0].weight)[0]
    assert inside == reg.penalty()
    assert torch.equal(gradient, torch.autograd.grad(reg.penalty(), model[0].weight)[0])
    with torch.autocast("cpu", dtype, cache_enabled=False):
        mixed = train(model, optimizer, reg, 30)
    torch.testing.assert_close(mixed, train(*setup(), 30), atol=0.02, rtol=0)


@pytest.mark.parametrize(("kind", "dtype"), [("adam", torch.bfloat16), ("sgd", torch.float16)])
def test_half_precision_weights_train_with_a_warning(kind, dtype):
    with pytest.warns(UserWarning, match="half precision"):
        model, optimizer, reg = setup(kind, network().to(dtype), every=2)
    before = half_squares(model, *batch(dtype))
    train(model, optimizer, reg, 40)
    assert half_squares(model, *batch(dtype)) < before / 3
    full = setup(kind, every=2)
    train(*full, 40)
    sparsity = full[2].summary()["sparsity"]
    assert sparsity.min() > 0
    assert list(reg.summary()["sparsity"]) == pytest.approx(list(sparsity), abs=0.05)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", ["momentum", "adam"])
def test_a_resumed_run_is_exact(kind, frozen):
    parts = setup(kind, every=4)
    train(*parts, 22)
    if frozen:
        parts[2].freeze()
    torch.save([part.state_dict() for part in parts], file := io.BytesIO())
    file.seek(0)
    resumed = setup(kind, network(seed=5), alpha=1)
    for part, state in zip(resumed, torch.load(file, weights_only=True), strict=True):
        part.load_state_dict(state)
    assert torch.equal(train(*resumed, 9), train(*parts, 9))


def test_a_foreign_state_is_refused_and_so_is_copying():
    _, optimizer, reg = setup()
    with pytest.raises(ValueError, match=r"other weights: 0\.weight"):
        reg.load_state_dict(setup(layers="2")[2].state_dict())
    with pytest.raises(ValueError, match="not the result of"):
        reg.load_state_dict(optimizer.state_dict())
    with pytest.raises(TypeError, match="state_dict"):
        copy.deepcopy(reg)


@pytest.mark.parametrize("kind", ["momentum", "adam"])
def test_a_frozen_support_is_refitted_without_shrinkage(kind):
    model, optimizer, reg = setup(kind)
    zeros = train(model, optimizer, reg, 60) == 0
    loss = half_squares(model, *batch())
    reg.freeze()
    assert zeros.any()
    assert torch.equal(train(model, optimizer, reg, 60) == 0, zeros)
    assert half_squares(model, *batch()) < 0.8 * loss
    reg.unfreeze()
    assert not torch.equal(train(model, optimizer, reg, 60) == 0, zeros)


def test_masks_prune_the_model_without_changing_it():
    from torch.nn.utils import prune

    model, optimizer, reg = setup()
    train(model, optimizer, reg, 60)
    before, zeros = model(batch()[0]), model[0].weight == 0
    for name, mask in reg.masks().items():
        module, _, weight = name.rpartition(".")
        prune.custom_from_mask(model.get_submodule(module), weight, mask)
    assert torch.equal(model(batch()[0]), before)
    del reg
    for _ in range(3):
        half_squares(model, *batch()).backward()
        optimizer.step()
    assert zeros.any()
    assert torch.equal(model[0].weight == 0, zeros)


def test_a_compiled_model_has_the_same_names_and_the_same_end():
    model, optimizer, reg = setup(model=torch.compile(network(), backend="eager"), layers="2")
    assert list(reg.masks()) == ["2.weight"]
    torch.testing.assert_close(train(model, optimizer, reg, 5), train(*setup(layers="2"), 5))


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("loss optimizer step", r"penalty\(\) was not part"),
        ("penalty optimizer penalty optimizer", "did not follow"),
        ("penalty step optimizer penalty", "did not follow"),
        ("step " * 100, "no step of its optimizer"),
    ],
)
def test_an_incomplete_loop_is_pointed_out(calls, message):
    model, optimizer, reg = setup()
    actions = {
        "loss": lambda: (reg.penalty(), half_squares(model, *batch()).backward()),
        "penalty": lambda: reg.penalty().backward(),
        "optimizer": optimizer.step,
        "step": reg.step,
    }
    with pytest.warns(UserWarning, match=message) as caught:
        [actions[call]() for call in calls.split()]
    assert len(caught) == 1


@pytest.mark.parametrize("method", ["freeze", "masks", "state_dict"])
def test_the_support_is_not_read_in_the_middle_of_a_step(method):
    _, optimizer, reg = setup()
    reg.penalty().backward()
    optimizer.step()
    with pytest.raises(RuntimeError, match=r"call step\(\) before"):
        getattr(reg, method)()


@pytest.mark.parametrize(("lr", "momentum"), [(0.1, 0.9), (1, 0)])
def test_a_gradient_reused_for_too_long_is_pointed_out(lr, momentum):
    model = network()
    optimizer = optim.SGD(model.parameters(), lr, momentum)
    train(model, optimizer, Nonoverlap(model, optimizer, ldd=0.009, every=50), 1)
    with pytest.warns(UserWarning, match="overshoots"):
        train(model, optimizer, Nonoverlap(model, optimizer, ldd=0.011, every=50), 1)


def test_only_known_updates_are_served():
    class Renamed(optim.AdamW):
        pass

    class Changed(optim.SGD):
        def step(self, closure=None):
            return super().step(closure)

    model = network()
    for kind in (optim.Rprop, optim.LBFGS, optim.Adamax, Changed):
        with pytest.raises(ValueError, match=f"{kind.__name__} is not known.*SGD, Adam, AdamW"):
            Nonoverlap(model, kind(model.parameters()))
    with pytest.raises(ValueError, match="momentum of 1"):
        Nonoverlap(model, optim.SGD(model.parameters(), momentum=1))
    with pytest.raises(ValueError, match="Pass centered=False"):
        Nonoverlap(model, optim.RMSprop(model.parameters(), centered=True))
    with pytest.raises(ValueError, match="holds none of the weights"):
        Nonoverlap(model, OPTIMIZERS["sgd"](network().parameters()))
    optimizer = Renamed(model.parameters(), 0.02)
    assert (train(model, optimizer, Nonoverlap(model, optimizer, alpha=0.05), 30) == 0).any()
