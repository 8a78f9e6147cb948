"""Make a pretrained ResNet-18's fine-tuned block sparse: the regularizer against pruning.

The first three stages are frozen, and their output is computed once, on images enlarged to 128
pixels. The first block of the last stage is trained, under a new linear layer. Its filters are
first rescaled to a mean length of 1, as LDD expects, and batch normalization undoes that.

All methods start from the same dense steps of Adam, and see the same batches. Each share of zeros
takes the learning rate that validates best on one seed, and is then trained on fresh seeds. A run
is saved when it ends, so the same command resumes the experiment.
"""

import copy
import json
import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

import sparsewise as sw
from experiments.common import Row, Table, draw_estimates, estimate, picture, show
from experiments.networks.cifar import read_cifar
from experiments.networks.resnet import pretrained_resnet18, resnet18
from experiments.networks.sparsify import METHODS, share_of_zeros, sparsify
from experiments.networks.study import TUNING_SEED, positive
from experiments.networks.transfer import Classifier, Features, accuracy, frozen_features


class Plan(NamedTuple):
    images: tuple[int, int, int]
    """To train, validate and test."""
    dense_steps: int
    steps: int
    """For each target in turn."""
    targets: tuple[float, ...]
    rates: tuple[float, ...]


FULL = Plan((3200, 800, 1000), 50, 35, (0.5, 0.9, 0.98), (5e-4, 1e-3, 2e-3, 4e-3))
QUICK = Plan((32, 16, 16), 1, 6, (0.3,), (1e-2, 2e-2))
DENSE_RATE = 1e-3
EXTENSIONS = 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seeds", type=positive(int), default=4, help="runs to test, 2 or more")


class Study:
    """Runs on one plan and one set of images. Each is saved when it ends, and never repeated."""

    def __init__(self, options: Namespace) -> None:
        self.plan = plan = QUICK if options.quick else FULL
        train, test = read_cifar(options.data, allow_subset=True)
        seen, unseen = slice(sum(plan.images[:2])), slice(plan.images[2])
        pixels, labels = (
            np.concatenate([a[seen], b[unseen]]) for a, b in zip(train, test, strict=True)
        )
        key = zlib.crc32(repr(plan).encode() + pixels.tobytes())
        self._folder: Path = options.out / "checkpoints" / f"fine_tuning-{key:08x}"
        self._folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        self._resnet = resnet18(width=2) if options.quick else pretrained_resnet18()
        if not (file := self._folder / "features.pt").exists():
            torch.save(frozen_features(self._resnet, pixels), draft := file.with_suffix(".draft"))
            draft.replace(file)
        maps, classes = torch.load(file, weights_only=True), torch.tensor(labels).long()
        parts = map(Features, maps.split(plan.images), classes.split(plan.images))
        self._train, self._validation, self._test = parts
        self._start = cache(self._dense_start)

    def _dense_start(self, seed: int) -> Classifier:
        torch.manual_seed(seed)
        network = Classifier(self._resnet)
        sparsify(network, self._train, "none", 0.0, DENSE_RATE, self.plan.dense_steps)
        return network

    def run(self, method: str, lr: float, seed: int) -> list[Row]:
        """The measures at each target. The tuning seed never sees the test images."""
        if not (file := self._folder / f"{method}-lr{lr}-seed{seed}.json").exists():
            network, stages = copy.deepcopy(self._start(seed)), []
            held_out = self._validation if seed == TUNING_SEED else self._test
            torch.manual_seed(1000 + seed)  # the same batches for every method
            for target in self.plan.targets:
                sparsify(network, self._train, method, target, lr, self.plan.steps)
                stages.append({"accuracy": accuracy(network, held_out)} | support_of(network))
            (draft := file.with_suffix(".draft")).write_text(json.dumps(stages), "utf-8")
            draft.replace(file)
        return json.loads(file.read_text("utf-8"))

    def validation(self, method: str, lr: float, only: slice = slice(None)) -> Row:
        """Whether the run reaches every target, and its mean accuracy at those in `only`."""
        stages = self.run(method, lr, TUNING_SEED)
        gaps = [t - stage["zeros"] for t, stage in zip(self.plan.targets, stages, strict=True)]
        reached = method == "none" or max(gaps) < 0.002
        return {"reached": reached, "accuracy": np.mean([s["accuracy"] for s in stages[only]])}

    def best_rates(self, method: str) -> list[float]:
        """One for each target: a rate that suits few weights would handicap a method at many."""
        tried = tune(partial(self.validation, method), self.plan.rates)
        return [
            best_rate({lr: self.validation(method, lr, slice(k, k + 1)) for lr in tried})
            for k in range(len(self.plan.targets))
        ]


def support_of(network: Classifier) -> dict[str, float]:
    """Means over the layers, by their sizes. Chance is for supports scattered at random."""
    layers = [W.detach().flatten(1).numpy() for W in network.filters()]
    densities = np.array([np.mean(W != 0) for W in layers])
    measures = {
        "overlap": [sw.overlap(W) for W in layers],
        "chance": densities / (2 - densities),
        "empty units": [np.mean(~W.any(axis=1)) for W in layers],
    }
    sizes = [W.size for W in layers]
    means = {name: float(np.average(each, weights=sizes)) for name, each in measures.items()}
    return {"zeros": share_of_zeros(network.filters())} | means


def best_rate(trials: dict[float, Row]) -> float:
    """The most accurate of the rates that reach every target."""
    return max(trials, key=lambda lr: (trials[lr]["reached"], trials[lr]["accuracy"]))


def tune(validate: Callable[[float], Row], rates: tuple[float, ...]) -> dict[float, Row]:
    """Validation results by learning rate. A grid whose best is at one end grows at that end."""
    trials = {lr: validate(lr) for lr in rates}
    for _ in range(EXTENSIONS):
        if min(trials) < (best := best_rate(trials)) < max(trials):
            break
        beyond = best * 2 if best == max(trials) else best / 2
        trials[beyond] = validate(beyond)
    return trials


def tabulate(runs: dict[str, list[list[Row]]], stage: int) -> Table:
    def column(method: str, measure: str) -> np.ndarray:
        return np.array([stages[stage][measure] for stages in runs[method]])

    table = {}
    for method in runs:
        row = {name: estimate(column(method, name)) for name in runs[method][0][stage]}
        row["overlap / chance"] = estimate(column(method, "overlap") / column(method, "chance"))
        for other in ("none", "magnitude", "l1"):
            if METHODS.index(other) < METHODS.index(method):
                gains = column(method, "accuracy") - column(other, "accuracy")
                row[f"less {other}"] = estimate(gains)
        table[method] = row
    return table


def draw(options: Namespace, tables: list[Table]) -> None:
    labels = {
        "accuracy": "test accuracy (%)",
        "overlap / chance": "overlap, as a multiple of chance",
    }
    with picture(options, "fine-tuning", 2, sharex=True) as axes:
        for ax, (measure, label) in zip(axes, labels.items(), strict=True):
            for method in METHODS[1:]:
                zeros = [table[method]["zeros"]["mean"] for table in tables]
                draw_estimates(ax, zeros, [table[method][measure] for table in tables], method)
            ax.set(xscale="logit", xlabel="share of zeros", ylabel=label)
        places = [table["magnitude"]["zeros"]["mean"] for table in tables]
        dense = [table["none"]["accuracy"]["mean"] for table in tables]
        axes[0].plot(places, dense, "--", color="0.5")
        axes[0].set_xticks(places, [f"{share:.0%}" for share in places])
        axes[0].minorticks_off()
        axes[1].plot([], "--", color="0.5", label="dense, trained as long")
        axes[1].legend(fontsize="small")


def run(options: Namespace) -> Row:
    study = Study(options)
    plan = study.plan
    rates = {m: study.best_rates(m) for m in tqdm(METHODS, "tuning", leave=False, disable=None)}
    tuning = {m: tune(partial(study.validation, m), plan.rates) for m in METHODS}
    seeds = [TUNING_SEED + 1 + i for i in range(2 if options.quick else max(options.seeds, 2))]
    runs: dict[str, list[list[Row]]] = {method: [] for method in METHODS}
    for seed in tqdm(seeds, "seeds", leave=False, disable=None):
        for method in METHODS:
            runs[method].append(
                [study.run(method, lr, seed)[k] for k, lr in enumerate(rates[method])]
            )
    tables = {
        target: show(f"{target:.0%} zeros, {len(seeds)} seeds", tabulate(runs, stage))
        for stage, target in enumerate(plan.targets)
    }
    draw(options, list(tables.values()))
    return {"tuning": tuning, "rates": rates, "seeds": seeds, "tables": tables, "runs": runs}
