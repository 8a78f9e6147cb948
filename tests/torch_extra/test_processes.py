"""Two processes agree with one, or are refused. One pair runs every case: starting is slow."""

import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import pytest

from tests.torch_extra.loops import STRENGTHS, Nonoverlap, batch, flat, network, nn, optim, torch
from tests.torch_extra.loops import train as train_on
from tests.torch_extra.stand_ins import Bare

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

OPTIMIZERS = {
    "momentum": (optim.SGD, {"lr": 0.03, "momentum": 0.9}, 1),
    "adam": (optim.Adam, {"lr": 0.02}, 3),
}
L1_ALONE = {"ldd": 0, "exclusive": 0}


def train(model, optimizer, reg, data):
    """With a schedule, and with the support frozen for the last steps."""
    schedule = optim.lr_scheduler.ExponentialLR(optimizer, 0.98)
    train_on(model, optimizer, reg, 20, data, schedule)
    reg.freeze()
    train_on(model, optimizer, reg, 3, data, schedule)


def plainly(model, kind, data, **settings):
    make, options, every = OPTIMIZERS[kind]
    optimizer = make(model.parameters(), **options)
    reg = Nonoverlap(
        model, optimizer, **STRENGTHS | settings, every=every, layers=["0", "2.weight"]
    )
    train(model, optimizer, reg, data)
    return reg


def refusal(action):
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "These trained matrices")
            action()
    except (ValueError, UserWarning) as error:
        return str(error)
    return "accepted"


def replicated(rank, data):
    from torch.distributed.optim import ZeroRedundancyOptimizer as Zero

    for kind, (make, options, every) in OPTIMIZERS.items():
        for way in ("plain", "zero", "buckets", "inner"):
            model = nn.parallel.DistributedDataParallel(network(seed=rank).double())
            if way == "plain":
                plainly(model, kind, data)
            else:
                zero = Zero(model.parameters(), make, None, way == "buckets", **options)
                given = zero.optim if way == "inner" else zero
                train(model, zero, Nonoverlap(model, given, **STRENGTHS, every=every), data)
            yield f"{way} {kind}", flat(model)
    zero.step()
    yield "deleted", flat(model)
    for name, zero in {
        "rprop": Zero(model.parameters(), optim.Rprop),
        "overlap": Zero(model.parameters(), optim.SGD, overlap_with_ddp=True),
    }.items():
        yield name, refusal(partial(Nonoverlap, model, zero))


def sharded(data):
    from torch.distributed.fsdp import FullyShardedDataParallel, ShardingStrategy, fully_shard

    def wrap(model, original=True, **more):
        cpu = torch.device("cpu")
        return FullyShardedDataParallel(model, device_id=cpu, use_orig_params=original, **more)

    for kind in OPTIMIZERS:
        model = wrap(network().double())
        reg = plainly(model, kind, data, **L1_ALONE)
        with FullyShardedDataParallel.summon_full_params(model):
            yield f"fsdp {kind}", flat(model)
        whole = wrap(network().double(), sharding_strategy=ShardingStrategy.NO_SHARD)
        plainly(whole, kind, data)
        yield f"unsharded {kind}", flat(whole)
    yield "summary", refusal(reg.summary)
    for term in L1_ALONE:
        settings = L1_ALONE | {term: 0.01}
        yield term, refusal(partial(Nonoverlap, model, optim.SGD(model.parameters()), **settings))
    model = network().double()
    optimizer = optim.SGD(model.parameters())
    reg = Nonoverlap(model, optimizer, ldd=0, exclusive=0.01)
    yield "wrapped later", refusal(partial(train_on, wrap(model), optimizer, reg, 1, data))
    for name, model in {
        "flat": wrap(network(), False),
        "dtensor": fully_shard(network()),
        "left out": wrap(network().append(Bare(table=(3, 4), scale=(12,)))),
    }.items():
        yield name, refusal(partial(Nonoverlap, model, optim.SGD(model.parameters()), **L1_ALONE))


def one_of_two(rank, folder):
    rank = int(rank)
    torch.distributed.init_process_group("gloo", f"file://{folder}/meet", rank=rank, world_size=2)
    share = tuple(tensor.chunk(2)[rank] for tensor in batch(torch.float64))
    torch.save(dict([*replicated(rank, share), *sharded(share)]), f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def ends(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    code = "import sys, tests.torch_extra.test_processes as t; t.one_of_two(*sys.argv[1:])"
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}}
    workers = [subprocess.Popen([sys.executable, "-c", code, r, folder], **options) for r in "01"]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    return [torch.load(folder / f"{rank}.pt", weights_only=True) for rank in "01"]


REFUSALS = {
    "rprop": "Rprop is not known",
    "overlap": "Pass overlap_with_ddp=False",
    **dict.fromkeys(["ldd", "exclusive", "summary", "wrapped later"], "0.weight is a flat shard"),
    "flat": "use_orig_params=True",
    "dtensor": "is sharded",
    "left out": "not regularized: 3.table (not",
}


def test_two_processes_match_one_or_are_both_refused(ends):
    first, second = ends
    for kind in OPTIMIZERS:
        for ways, settings in (
            (["plain", "zero", "buckets", "inner", "unsharded"], {}),
            (["fsdp"], L1_ALONE),
        ):
            plainly(model := network().double(), kind, batch(torch.float64), **settings)
            alone = flat(model)
            assert (alone == 0).any()
            for case in (f"{way} {kind}" for way in ways):
                assert torch.equal(first[case], second[case]), case
                assert torch.equal(first[case] == 0, alone == 0), case
                assert torch.allclose(first[case], alone, rtol=0, atol=1e-7), case
    assert first["deleted"].all()
    for case, message in REFUSALS.items():
        assert message in first[case], case
        assert message in second[case], case
