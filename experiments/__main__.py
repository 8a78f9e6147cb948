"""Run one of the sources' experiments, and write its numbers as JSON beside its pictures."""

import argparse
import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

SLIDES = ["lasso_path", "svm_paths", "bet_on_sparsity", "huber", "dexter", "knots", "boosting"]
PAPER = [
    "simulation",
    "variations",
    "text_classes",
    "class_lists",
    "sparse_coding",
    "coding_shortfall",
    "topic_words",
    "overlap_strength",
    "dictionary_defaults",
    "metric",
    "retrieval",
    "bound",
]
NETWORKS = ["lstm", "wide_resnet", "fine_tuning"]  # these need torch
# Each of these names the packages that it needs.
WITH_PACKAGES = ["inference_peers", "real_warnings", "panels", "pruning"]
INFERENCE = ["inference", "inference_kept", "inference_errors", "inference_classes", "gaps"]
CHECKS = ["family_checks", "outcomes", *INFERENCE, "verdict", "shapes", "short_cuts"]
OURS = ["stability", "topic_groups", *CHECKS, *WITH_PACKAGES]
NAMES = [*SLIDES, *PAPER, *NETWORKS, *OURS]


def make_parser(*, add_help: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m experiments", description=__doc__, add_help=add_help, allow_abbrev=False
    )
    parser.add_argument("name", nargs="?", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="a small version, in seconds")
    parser.add_argument(
        "--data", type=Path, default="../shared/data", metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument(
        "--out", type=Path, default="results", metavar="DIR", help="default: %(default)s"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    # The name is read first, because the experiment may add flags of its own.
    name = make_parser(add_help=False).parse_known_args(arguments)[0].name
    parser = make_parser(add_help=True)
    if name is None:
        parser.parse_args(arguments)
        parser.error(f"name one of {', '.join(NAMES)}")
    experiment = import_module(f"experiments.{name}")
    parser.description = experiment.__doc__
    if hasattr(experiment, "add_arguments"):
        experiment.add_arguments(parser)
    options = parser.parse_args(arguments)
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        result = experiment.run(options)
    except OSError as error:
        parser.exit(2, f"{name}: {error}\n")
    text = json.dumps(result, indent=1, default=lambda array: array.tolist())
    (options.out / f"{name}.json").write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
