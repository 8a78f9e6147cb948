"""Full-batch training of a linear layer ends where the NumPy objective says that it should."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Lasso

import sparsewise as sw
from tests.nonoverlap.oracle import draw_outputs, violation
from tests.torch_extra.loops import (
    ADAPTIVE,
    OPTIMIZERS,
    Nonoverlap,
    half_squares,
    nn,
    optim,
    torch,
    train,
)

X, Y, _ = draw_outputs(0)
X = X / 2
ALPHA = 0.08
MORE = {
    "dampening": lambda weights: optim.SGD(weights, 0.05, 0.9, dampening=0.5),
    "dampening without momentum": lambda weights: optim.SGD(weights, 0.2, dampening=0.5),
    "amsgrad": lambda weights: optim.Adam(weights, 0.05, amsgrad=True),
    "fused adam": lambda weights: optim.Adam(weights, 0.02, fused=True),
    "tensor lr": lambda weights: optim.SGD(weights, torch.tensor(0.03), 0.9),
}


def layer(shape=(12, 3)):
    torch.manual_seed(0)
    return nn.Linear(*shape).double()


def fit(make_optimizer, steps=900, schedule=None, data=(X, Y), **settings):
    model = layer((data[0].shape[1], data[1].shape[1]))
    optimizer = make_optimizer(model.parameters())
    reg = Nonoverlap(model, optimizer, **{"alpha": ALPHA, "ldd": 0} | settings)
    scheduler = schedule and schedule(optimizer)
    train(model, optimizer, reg, steps, tuple(map(torch.tensor, data)), scheduler)
    return model


def assert_solves(model, reference, atol=1e-3):
    found, expected = model.weight.detach().numpy(), reference.fit(X, Y).coef_
    assert 0 < np.count_nonzero(expected) < expected.size / 2
    np.testing.assert_array_equal(found != 0, expected != 0)
    np.testing.assert_allclose(found, expected, atol=atol)


def stationarity(model, data=(X, Y), ldd=0.0, exclusive=0.0):
    fitted = SimpleNamespace(
        coef_=model.weight.detach().numpy(),
        intercept_=model.bias.detach().numpy(),
        alpha=ALPHA,
        ldd=ldd,
        exclusive=exclusive,
        l2=0,
        fit_intercept=True,
        standardize=False,
        disjoint=False,
    )
    return violation(fitted, *data)


@pytest.mark.parametrize("name", OPTIMIZERS | MORE)
def test_it_ends_at_the_lasso(name):
    assert_solves(fit((OPTIMIZERS | MORE)[name]), Lasso(ALPHA, tol=1e-10))


@pytest.mark.parametrize("name", ADAPTIVE)
def test_the_other_adaptive_optimizers_end_at_the_lasso(name):
    """At a constant rate, RMSprop's intercepts would go on jumping by that rate."""

    def schedule(optimizer):
        return optim.lr_scheduler.StepLR(optimizer, 500, 0.1)

    assert_solves(fit(ADAPTIVE[name], 600, schedule), Lasso(ALPHA, tol=1e-10))


@pytest.mark.parametrize("name", [name for name in ADAPTIVE if "momentum" not in name])
def test_a_gradient_of_alpha_is_cancelled_from_the_first_step(name):
    """This covers the warm-ups and decays, which a fit to convergence would hide."""
    model = nn.Linear(1, 1, bias=False).double()
    nn.init.constant_(model.weight, 1.0)
    optimizer = ADAPTIVE[name](model.parameters())
    reg = Nonoverlap(model, optimizer, alpha=ALPHA, ldd=0)
    for step in range(30):
        model.weight.grad = torch.full_like(model.weight, -ALPHA)
        before = model.weight.item()
        optimizer.step()
        reg.step()
        if name != "rmsprop" or step > 6:  # its first steps are longer than any threshold
            assert model.weight.item() == pytest.approx(before, abs=1e-7)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_with_ldd_it_ends_at_a_stationary_point(name):
    model = fit(OPTIMIZERS[name], ldd=0.02)
    assert stationarity(model, ldd=0.02) < 2e-3 < 0.1 < stationarity(model)
    assert (model.weight == 0).any()


@pytest.mark.parametrize("name", ["nesterov", "adam"])
def test_reused_gradients_and_the_exclusive_term_leave_it_stationary(name):
    model = fit(OPTIMIZERS[name], ldd=0.02, exclusive=0.03, every=10)
    assert stationarity(model, ldd=0.02, exclusive=0.03) < 2e-3
    assert stationarity(model, ldd=0.02) > 0.01


def test_more_units_than_inputs_use_the_smaller_gram_matrix():
    data = Y[:, :2], X[:, :7]
    model = fit(OPTIMIZERS["nesterov"], 400, data=data, ldd=0.05)
    assert stationarity(model, data, ldd=0.05) < 2e-3


@pytest.mark.parametrize("make", [OPTIMIZERS["sgd"], MORE["amsgrad"]], ids=["sgd", "adam"])
def test_an_overwhelming_exclusive_term_leaves_one_unit_for_each_input(make):
    model = fit(make, exclusive=100.0)
    assert sw.overlap(model.weight.detach()) == 0
    assert stationarity(model, exclusive=100.0) < 2e-3


@pytest.mark.parametrize("name", ["momentum", "adam"])
@pytest.mark.parametrize(("cycle_momentum", "atol"), [(False, 1e-3), (True, 0.03)])
def test_it_follows_schedules_of_the_rate_and_the_momentum(name, cycle_momentum, atol):
    """While the momentum changes, SGD's buffer lags a little behind its steady state."""

    def schedule(optimizer):
        return optim.lr_scheduler.OneCycleLR(optimizer, 0.15, 901, cycle_momentum=cycle_momentum)

    assert_solves(fit(OPTIMIZERS[name], schedule=schedule), Lasso(ALPHA, tol=1e-10), atol)


@pytest.mark.parametrize("name", ["momentum", "adam"])
def test_coupled_weight_decay_gives_the_elastic_net(name):
    def with_decay(weights):
        weight, bias = weights
        return OPTIMIZERS[name]([{"params": [bias]}, {"params": [weight], "weight_decay": 0.02}])

    assert_solves(fit(with_decay), ElasticNet(ALPHA + 0.02, l1_ratio=0.8, tol=1e-10))


def test_maximize_serves_l1_and_refuses_ldd():
    model = layer()
    optimizer = OPTIMIZERS["nesterov"](model.parameters(), maximize=True)
    with pytest.raises(ValueError, match="maximize=True"):
        Nonoverlap(model, optimizer)
    reg = Nonoverlap(model, optimizer, alpha=ALPHA, ldd=0)
    for _ in range(400):
        optimizer.zero_grad()
        (-half_squares(model, torch.tensor(X), torch.tensor(Y))).backward()
        optimizer.step()
        reg.step()
    assert_solves(model, Lasso(ALPHA, tol=1e-10))
