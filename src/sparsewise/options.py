"""The options of `analyze`, each declared once.

The command's flags, the checks of their values and the manual's tables are all made from these
declarations. Nothing heavy is imported here, so that `--help` is answered at once.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from math import inf
from pathlib import Path
from typing import Any


class Form(Enum):
    """What an option takes."""

    FLAG = auto()
    SWITCH = auto()  # on, off, or None to leave it to the analysis
    COLUMN = auto()
    TEXTS = auto()  # one or several
    PAIRS = auto()  # a dict, or texts such as "arm=placebo"
    COLUMN_PAIRS = auto()  # pairs of names, or texts such as "arm:sex"
    TEXT = auto()
    NUMBER = auto()
    SHARE = auto()  # strictly between 0 and 1
    COUNT = auto()
    SEED = auto()
    INPUT = auto()  # a file, or in Python what it would hold
    OUTPUT = auto()


@dataclass(frozen=True)
class Role:
    """How to read a column that goes to the outcome, and is no variable."""

    labels: bool = False  # or else numbers
    of_target: bool = False  # whether it completes a target of numbers, so that a gap loses the row


@dataclass(frozen=True)
class Option:
    form: Form
    help: str  # in the manual's Markdown
    section: str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = inf
    needs: tuple[str, ...] = ()  # any one of these options, perhaps with its value: "loss=cox"
    only_for: str = ""  # if given, only the kinds of outcome that list the option take it
    role: Role | None = None
    spelling: str = ""  # of the flag, where it differs from the keyword
    recorded: bool = True  # in the command that repeats the analysis

    @property
    def plain_help(self) -> str:
        return re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", self.help).replace("`", "") + "."


def option(default: Any, form: Form, section: str, help: str, **details: Any) -> Any:
    metadata = {"option": Option(form, help, section, **details)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


COLUMNS, MODEL, MORE, READING = "columns", "model", "more", "reading"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user asked for, once it has been checked."""

    target: tuple[str, ...] = option(
        (), Form.TEXTS, COLUMNS, "The column to explain", metavar="COLUMN"
    )
    drop: tuple[str, ...] = option(
        (), Form.TEXTS, COLUMNS, "Leave this column out", metavar="COLUMN"
    )
    keep: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        COLUMNS,
        "Always have this column in the model, with no penalty. Rows where it is missing are left "
        "out",
        metavar="COLUMN",
    )
    use: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        COLUMNS,
        "Take this column just as it is, which overrules [any repair or question](warnings.md) "
        "about it",
        metavar="COLUMN",
    )
    categorical: tuple[str, ...] = option(
        (), Form.TEXTS, COLUMNS, "Take this column's numbers as labels", metavar="COLUMN"
    )
    text: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        COLUMNS,
        "This column holds free text, [whose words become variables](text.md)",
        metavar="COLUMN",
    )
    group: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "Rows that share a value here, such as one patient's visits, "
        "[stay in one fold](tuning.md#folds)",
    )
    weights: str | None = option(
        None, Form.COLUMN, COLUMNS, "How much each row counts beside the others"
    )
    counts: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "How many identical cases [each row stands for](warnings.md#rows-that-stand-for-many)",
    )
    time: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "The order of the rows, if they are [a series in time](warnings.md#series-in-time)",
    )
    event: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "For a target of [survival times](survival.md#saying-what-happened): whether each ended "
        "in the event, or was censored",
        only_for="survival times",
        role=Role(labels=True, of_target=True),
    )
    event_value: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        COLUMNS,
        "What counts as the event, where that is in doubt. Of two classes, the one whose chance is "
        "modelled",
        metavar="VALUE",
        only_for="survival times, with --event, or a target of two classes",
    )
    censored: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        COLUMNS,
        "What only means that follow-up ended, where that is in doubt. The other values "
        "[compete with the event](survival.md#competing-events)",
        metavar="VALUE",
        needs=("event",),
    )
    start: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "When a row came to be at risk. With dates, the time is the days from it to the target",
        needs=("event",),
        role=Role(of_target=True),
    )
    strata: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "Rows that share a value here share a baseline hazard, or for two classes are "
        "[a matched set](outcomes.md#matched-sets)",
        only_for="survival times, with --event, or a target of two classes",
        role=Role(labels=True),
    )
    trials: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "The target counts [successes out of so many](outcomes.md#shares-and-successes)",
        only_for="one target of successes",
        role=Role(of_target=True),
    )
    order: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        COLUMNS,
        "The target's [classes from lowest to highest](outcomes.md#ordered-classes)",
        metavar="LOW,...,HIGH",
        only_for="one target of classes",
    )
    offset: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "[A term whose coefficient is fixed at 1](counts.md#offsets)",
        role=Role(),
    )
    exposure: str | None = option(
        None,
        Form.COLUMN,
        COLUMNS,
        "[What a count is per](counts.md#counts-over-unequal-times), such as years insured",
        only_for="counts and skewed amounts",
        role=Role(),
    )

    task: str | None = option(
        None,
        Form.TEXT,
        MODEL,
        "`regression`, `classification`, `ordinal`, `proportion`, `labels` or `survival`, if the "
        "guess from the target is wrong",
    )
    loss: str | None = option(
        None,
        Form.TEXT,
        MODEL,
        "Any [named loss](losses.md), such as `huber` against outliers or `poisson` for counts. "
        "It also decides the task",
    )
    quantile: float | None = option(
        None,
        Form.SHARE,
        MODEL,
        "The quantile to fit; by default 0.5",
        metavar="Q",
        needs=("loss=quantile",),
    )
    power: float | None = option(
        None,
        Form.NUMBER,
        MODEL,
        "The power of the mean that the variance grows with; by default 1.5",
        metavar="P",
        low=1,
        high=2,
        needs=("loss=tweedie",),
    )
    ties: str | None = option(
        None,
        Form.TEXT,
        MODEL,
        "How events at one time are counted: `efron`, the default, or `breslow`",
        choices=("efron", "breslow"),
        needs=("event",),
    )
    terms: str = option(
        "auto",
        Form.TEXT,
        MODEL,
        "The most that the model may use: `linear`, or [`curves` or `pairs`](curves.md). By "
        "default, `auto`, it is the simplest that held-out rows support",
        choices=("auto", "linear", "curves", "pairs"),
    )
    interact: tuple[tuple[str, str], ...] = option(
        (),
        Form.COLUMN_PAIRS,
        MODEL,
        "Keep both columns and their product, and give [the first one's effect in each "
        "subgroup](curves.md#subgroups) of the second",
        metavar="COLUMN:COLUMN",
    )
    signs: Mapping[str, str] = option(
        {},
        Form.PAIRS,
        MODEL,
        "With `+` the column's effect [may only rise](curves.md#effects-that-go-one-way), and with "
        "`-` only fall",
        metavar="COLUMN=SIGN",
        spelling="sign",
    )
    log_target: bool = option(
        False,
        Form.FLAG,
        MODEL,
        "Fit the logarithm of [a skewed target](warnings.md#skewed-targets)",
        only_for="a regression of one target, with no log link of its own",
    )
    complete_cases: bool = option(
        False, Form.FLAG, MODEL, "Leave out every row that has a gap, instead of filling it"
    )
    normalize: bool | None = option(
        None,
        Form.SWITCH,
        MODEL,
        "Whether to [scale raw gene counts and take logarithms](panels.md#raw-counts)",
    )
    whole_columns: bool = option(
        False,
        Form.FLAG,
        MODEL,
        "Select [all the levels of a column](estimators.md#groups), or none",
    )
    feature_groups: Path | Mapping[str, Any] | None = option(
        None, Form.INPUT, MODEL, "Lists [the columns that enter together](estimators.md#groups)"
    )
    group_ratio: float = option(
        1.0,
        Form.NUMBER,
        MODEL,
        "Below 1, part of a group can be selected",
        metavar="SHARE",
        high=1,
        needs=("whole_columns", "feature_groups"),
    )
    l1_ratio: float = option(
        1.0,
        Form.NUMBER,
        MODEL,
        "Below 1, [the elastic net](estimators.md#the-elastic-net)",
        metavar="SHARE",
        high=1,
    )
    max_overlap: float | None = option(
        None,
        Form.NUMBER,
        MODEL,
        "Limit how many variables [classes or targets share](nonoverlap.md)",
        metavar="SHARE",
        high=1,
        only_for="several targets, or three or more classes",
    )
    disjoint: bool = option(
        False,
        Form.FLAG,
        MODEL,
        "Give each variable to one class or target at most",
        only_for="several targets, or three or more classes",
    )
    panel: int | None = option(
        None,
        Form.COUNT,
        MODEL,
        "Choose [a marker panel](panels.md) of exactly this size",
        metavar="SIZE",
        low=1,
    )
    positive: bool = option(
        False, Form.FLAG, MODEL, "Only markers that are high in their class", needs=("panel",)
    )
    min_per_class: int = option(
        0, Form.COUNT, MODEL, "At least so many markers for each class", needs=("panel",)
    )
    rule: str | None = option(
        None,
        Form.TEXT,
        MODEL,
        "Use the plain lasso, without [pruning](command.md#the-default-model): `min` takes the "
        "model with the best score, and `1se` the smallest that is nearly as good",
        choices=("min", "1se"),
    )
    folds: int | None = option(
        None, Form.COUNT, MODEL, "Tune with this many folds", metavar="K", low=2
    )

    intervals: bool | None = option(
        None,
        Form.SWITCH,
        MORE,
        "Insist on [estimates, intervals and the mark of confirmed](inference.md), or leave them "
        "out. By default they are given wherever there is a test",
    )
    fdr: float | None = option(
        None,
        Form.SHARE,
        MORE,
        "The false discovery rate of the confirmed variables; by default 0.1",
        metavar="Q",
    )
    reference: Mapping[str, str] = option(
        {},
        Form.PAIRS,
        MORE,
        "The level that a column's others are compared with",
        metavar="COLUMN=LEVEL",
    )
    stability: bool = option(
        False,
        Form.FLAG,
        MORE,
        "Add [how often each variable is selected](stability.md) from 100 random halves of the "
        "rows",
    )
    holdout: bool | None = option(
        None,
        Form.SWITCH,
        MORE,
        "Force [the held-out scores](command.md#held-out-scores) on or off",
    )
    times: tuple[str, ...] = option(
        (),
        Form.TEXTS,
        MORE,
        "Also [score the held-out risks](command.md#held-out-scores) at these times",
        metavar="T,T",
        needs=("event",),
    )
    report: Path | None = option(
        None,
        Form.OUTPUT,
        MORE,
        "Write [a report](report.md) that opens in any browser",
        metavar="FILE.html",
        recorded=False,
    )
    out: Path | None = option(
        None,
        Form.OUTPUT,
        MORE,
        "[Save the model](model-files.md), for `predict` and `score`",
        metavar="FILE.npz",
        recorded=False,
    )
    allow_personal: bool = option(
        False,
        Form.FLAG,
        MORE,
        "Save it even if it needs [facts about single people](model-files.md#what-a-file-holds)",
        needs=("out",),
        recorded=False,
    )
    random_state: int = option(
        0,
        Form.SEED,
        MORE,
        "Shuffle the folds in another way. The default is 0",
        spelling="seed",
    )
    n_jobs: int | None = option(
        None,
        Form.COUNT,
        MORE,
        "Run so many folds at once; -1 for one on each core, as the command does by default",
        low=-inf,
        spelling="jobs",
        recorded=False,
    )
    scheduler: str | None = option(
        None,
        Form.TEXT,
        MORE,
        "Run them on [the Dask cluster](dask.md) at this address",
        metavar="ADDRESS",
        recorded=False,  # it is not for a co-author's eyes
    )

    transpose: bool = option(False, Form.FLAG, READING, "The file has a row for each variable")
    no_header: bool = option(False, Form.FLAG, READING, "It has no names; call them x0, x1, ...")
    sheet: str | None = option(None, Form.TEXT, READING, "The sheet of a workbook")
    separator: str | None = option(
        None, Form.TEXT, READING, "What stands between cells; or `tab`, or `space`", metavar="CHAR"
    )
    encoding: str | None = option(None, Form.TEXT, READING, "Such as `cp1250`")
    decimal: str | None = option(
        None,
        Form.TEXT,
        READING,
        "The decimal mark, `point` or `comma`, if the file leaves it in doubt",
    )
    missing: tuple[str, ...] = option(
        (), Form.TEXTS, READING, "Another spelling of missing", metavar="WORD"
    )
    layer: str | None = option(
        None, Form.TEXT, READING, "The matrix of an AnnData: a layer, or `raw`"
    )

    @property
    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        values = {name: getattr(self, name) for name in DECLARED}
        return {name: value for name, value in values.items() if value != DEFAULTS[name]}

    @property
    def has_groups(self) -> bool:
        return self.whole_columns or self.feature_groups is not None

    @property
    def penalty_flag(self) -> str | None:
        """One that makes the penalty other than the lasso's, if any does."""
        if self.has_groups:
            return "--whole-columns" if self.whole_columns else "--feature-groups"
        return "--l1-ratio" if self.l1_ratio < 1 else None

    @property
    def may_prune(self) -> bool:
        """An elastic net or a sparse group lasso was asked for just to keep what pruning drops."""
        return self.rule is None and self.l1_ratio == 1 and self.group_ratio == 1

    @property
    def straight_flag(self) -> str | None:
        """One that keeps every line straight, if any does."""
        reasons = {
            "--terms linear": self.terms == "linear",
            "more than one --target": len(self.target) > 1,
            "--disjoint": self.disjoint,
            "--max-overlap": self.max_overlap is not None,
            "--rule": self.rule is not None and self.terms == "auto",
            "--text": bool(self.text) and self.terms == "auto",
        }
        return next(filter(reasons.get, reasons), self.penalty_flag)

    def check_several_targets(self) -> None:
        """Refuse what only the model of one target serves."""
        given = (name for name in ("keep", "interact", "signs", "offset") if name in self.given)
        if refused := next(map(flag, given), self.penalty_flag):
            raise ValueError(f"{refused} takes one target; fit them one at a time.")

    @property
    def jobs(self) -> int | None:
        return self.n_jobs or (None if self.scheduler is None else -1)


DECLARED: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Options)}
DEFAULTS: dict[str, Any] = vars(Options())
ROLES = {name: each.role for name, each in DECLARED.items() if each.role is not None}
METAVARS = {Form.COLUMN: "COLUMN", Form.COUNT: "N", Form.SEED: "N", Form.INPUT: "FILE"}


def in_section(section: str) -> list[str]:
    return [name for name, each in DECLARED.items() if each.section == section]


def flag(name: str) -> str:
    """How the command spells a keyword."""
    return "--" + (DECLARED[name].spelling or name.replace("_", "-"))


def metavar(name: str) -> str | None:
    """What stands for the flag's value, if it takes one."""
    declared = DECLARED[name]
    if declared.form in (Form.FLAG, Form.SWITCH):
        return None
    return declared.metavar or METAVARS.get(declared.form, "NAME")


def needed_by(name: str) -> str:
    """The flags of which this one needs any, in words."""
    needs = (need.partition("=") for need in DECLARED[name].needs)
    return " or ".join(f"{flag(other)} {value}".strip() for other, _, value in needs)
