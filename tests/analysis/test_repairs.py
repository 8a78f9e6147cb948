"""Tables that would give a wrong answer are repaired or refused, and their likes are left alone."""

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.analysis.request import as_options, settled
from sparsewise.analysis.rows import RowsInMemory

ROWS = 300
QUICK = {"holdout": False, "folds": 3, "terms": "linear"}


def table(n=ROWS):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=[*"abcd"])
    return rng, frame.assign(y=(frame.a - 0.7 * frame.b + rng.normal(size=n)).round(3))


def followed():
    rng, frame = table()
    event, end = rng.exponential(np.exp(-0.7 * frame.a)), rng.uniform(0, 2, ROWS)
    days = np.ceil(700 * np.minimum(event, end))
    return rng, frame.drop(columns="y"), days, event <= end


def checked(frame, target="y", **options):
    """The rows as they would be fitted."""
    return RowsInMemory(frame, settled(as_options({"target": target, **options})))


def repairs(frame, target="y", **options):
    found = {}
    for caution in checked(frame, target, **options).cautions:
        if caution.done:
            found.setdefault(caution.kind, []).extend(caution.columns)
    return found


def mixed(rng, usual, others):
    return rng.permutation(np.r_[others, usual[len(others) :]])


# The outcome, written again

CLASS_LEAKS = {
    "cause": lambda rng, ill: np.where(ill & (rng.random(ROWS) < 0.8), "heart", ""),
    "causes": lambda rng, ill: np.where(ill, rng.choice([*"pqrstuvw"], ROWS), "none"),
    "discharge": lambda rng, ill: np.where(ill, np.nan, rng.integers(1, 30, ROWS)),
    "payout": lambda rng, ill: ill * (rng.random(ROWS) < 0.7) * rng.lognormal(5, 2, ROWS),
    "flag": lambda rng, ill: 2 - ill,
    "typed": lambda rng, ill: np.where(ill ^ (np.arange(ROWS) == 7), "yes", "no"),
}


@pytest.mark.parametrize("name", CLASS_LEAKS)
def test_a_column_that_records_the_class_is_left_out(name):
    rng, frame = table()
    ill = (frame.y > 0.5).to_numpy()
    frame = frame.assign(y=ill, **{name: CLASS_LEAKS[name](rng, ill)})
    assert repairs(frame) == {"leakage": [name]}
    assert name in checked(frame, use=name).table.names


@pytest.mark.parametrize(
    "copy",
    [
        lambda y: (y / 2.54).round(1),
        lambda y: np.exp(y).round(2),
        lambda y: -y.rank(),
        lambda y: y > 0.3,
        lambda y: pd.cut(y, [-9, -1, 0, 2, 9]).astype(str),
    ],
)
def test_a_number_and_its_other_scales_or_bands_give_each_other_away(copy):
    frame = table()[1]
    frame["again"] = copy(frame.y)
    assert repairs(frame) == {"leakage": ["again"]}
    assert repairs(frame, "again") == {"leakage": ["y"]}


def test_a_leak_is_found_among_many_columns():
    rng, frame = table(100)
    wide = pd.concat([frame, pd.DataFrame(rng.normal(size=(100, 400))).add_prefix("g")], axis=1)
    wide["g200"] = np.where(frame.y > 0, wide.g200, np.nan)
    assert repairs(wide.assign(y=frame.y > 0)) == {"leakage": ["g200"]}


def test_a_rate_and_the_parts_of_a_total_are_left_out():
    rng, frame = table()
    people = rng.integers(2000, 90_000, ROWS)
    cases = rng.poisson(people * 0.001 * np.exp(0.4 * frame.a))
    frame = frame.assign(y=cases, people=people, per_100k=(1e5 * cases / people).round(1))
    assert repairs(frame, loss="poisson") == {"leakage": ["per_100k"]}
    assert repairs(frame, exposure="people") == {"leakage": ["per_100k"]}
    men = rng.binomial(cases, 0.5)
    parts = frame.drop(columns="per_100k").assign(men=men, women=cases - men)
    assert repairs(parts) == {"leakage": ["men", "women"]}


def test_a_very_good_predictor_stays():
    rng, frame = table()
    ill = rng.random(ROWS) < 0.4
    markers = {f"m{k}": rng.normal(k * ill).round(2) for k in range(3, 13)}
    test = np.where(ill, rng.random(ROWS) < 0.7, rng.random(ROWS) < 0.005)
    assert not repairs(frame.assign(y=ill, test=test, **markers))
    assert not repairs(frame.assign(y=frame.a + 0.03 * frame.b))
    assert not repairs(frame.assign(y=frame.a + 12 * ill, arm=ill))
    from sklearn.datasets import load_iris

    iris = load_iris(as_frame=True).frame
    assert not repairs(iris, "target")
    assert not repairs(iris.assign(target=iris.target == 0), "target")


@pytest.mark.parametrize("unit", [1, 30.4375])
def test_other_endpoints_are_left_out(unit):
    rng, frame, days, died = followed()
    free = np.where(rng.random(ROWS) < 0.5, np.ceil(days * rng.uniform(0.3, 1, ROWS)), days)
    frame = frame.assign(t1=days, e1=died, t2=(free / unit).round(2), e2=died | (free < days))
    assert repairs(frame, "t1", event="e1") == {"leakage": ["t2", "e2"]}
    assert repairs(frame, "t2", event="e2") == {"leakage": ["t1", "e1"]}
    again = frame.drop(columns=["t2", "e2"]).assign(years=(days / 365).round(1))
    again["cancer_death"] = died & (rng.random(ROWS) < 0.5)
    assert repairs(again, "t1", event="e1") == {"leakage": ["years", "cancer_death"]}


def test_an_age_at_the_end_in_whole_years_is_left_out():
    rng, frame, days, died = followed()
    age = rng.uniform(40, 80, ROWS)
    frame = frame.assign(t=10 * days, died=died, age=age // 1, last=(age + days / 36.5) // 1)
    assert repairs(frame, "t", event="died") == {"leakage": ["last"]}


def test_bands_of_grades_are_left_out_and_numbered_grades_have_an_order():
    frame = table()[1]
    grade = pd.qcut(frame.y, 4, labels=False)
    words = np.array(["1_dead", "2_worse", "3_same", "10_cured"])
    frame = frame.assign(y=words[grade], gained=np.where(grade > 1, "yes", "no"))
    assert repairs(frame, task="ordinal") == {"leakage": ["gained"]}
    assert checked(frame, task="ordinal").outcome.classes == words.tolist()


@pytest.mark.parametrize(
    ("time", "status", "is_left_out"),
    [
        ("time", "DEATH_EVENT", True),
        ("followUpMonths", "relapse", True),
        ("days_in_study", "alive", True),
        ("years_of_school", "died", False),
        ("time", "bought", False),
    ],
)
def test_follow_up_is_no_risk_factor(time, status, is_left_out):
    _, frame, days, died = followed()
    frame = frame.assign(**{time: days, status: died.astype(int)})
    assert repairs(frame, status) == ({"leakage": [time]} if is_left_out else {})


def test_a_kept_leak_stays_with_a_warning_and_a_lone_one_stops():
    frame = table()[1].assign(twice=lambda rows: 2 * rows.y)
    (caution,) = checked(frame, keep="twice").cautions
    assert (caution.kind, caution.done) == ("leakage", None)
    with pytest.raises(ValueError, match=r"no other column.*--use"):
        checked(frame[["y", "twice"]])


# Rows that are not independent


def visits(units=40, each=4):
    rng, frame = table(units * each)
    unit = np.repeat(np.arange(units), each)
    return rng, frame + 1.5 * rng.normal(size=(units, 5)).round(3)[unit], unit


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("PatientID", lambda unit: unit + 1000),
        ("subject", lambda unit: unit),
        ("mrn", lambda unit: unit * 977 % 10_007),
        ("Tier", lambda unit: [f"K{k:03}" for k in unit]),
        ("eleve", lambda unit: unit + 1),
    ],
)
def test_a_repeated_identifier_is_the_group(name, spell):
    _, frame, unit = visits()
    frame = frame.assign(**{name: spell(unit)}).sample(frac=1, random_state=0)
    found = checked(frame).table
    assert (found.roles.group, len(set(found.groups)), found.names) == (name, 40, [*"abcd"])
    assert checked(frame, use=name).table.groups is None


def test_long_codes_that_fix_the_target_are_the_group_whatever_their_name():
    rng, frame, unit = visits()
    codes = rng.integers(10**5, 10**6, 40)
    frame = frame.assign(y=unit % 2, eid=codes[unit]).sample(frac=0.8, random_state=0)
    assert repairs(frame) == {"repeated_rows": ["eid"]}


@pytest.mark.parametrize("name", ["MRN", "PID", "record_number"])
def test_a_subjects_number_is_no_variable(name):
    rng, frame = table()
    assert checked(frame.assign(**{name: 37 * rng.permutation(ROWS)})).table.names == [*"abcd"]


def test_serial_codes_with_a_few_rows_each_are_no_variable():
    frame = table()[1].assign(tag=[f"K{k // 3:03}" for k in range(ROWS)])
    assert checked(frame).table.names == [*"abcd"]
    assert "tag" in checked(frame, use="tag").table.names


def test_a_dropped_identifier_is_the_group_too():
    _, frame, unit = visits()
    assert repairs(frame.assign(id=unit), drop="id") == {"repeated_rows": ["id"]}
    assert not repairs(frame.assign(id=unit), drop="id", use="id")


@pytest.mark.parametrize("names", [[*"pqrstuvw"], range(8)])
def test_a_column_that_fixes_the_class_is_the_group_whatever_its_name(names):
    _, frame, unit = visits(8, 30)
    frame = frame.assign(y=unit < 4, well=np.array(names)[unit])
    assert repairs(frame) == {"repeated_rows": ["well"]}


def test_factors_and_doses_are_no_groups():
    rng, frame = table()
    site, dose = rng.integers(30, size=ROWS), np.repeat(np.arange(30), 10)
    frame["y"] += rng.normal(size=30)[site] + dose / 10
    assert not repairs(frame.assign(site=[f"site {k}" for k in site], dose=dose, squared=dose**2))


def test_copies_stay_together_and_rows_that_coincide_do_not():
    rng, frame = table(100)
    frame["y"], frame["sex"] = np.arange(100) < 20, rng.choice([*"fm"], 100)
    copied = pd.concat([frame, frame.iloc[rng.integers(0, 20, 60)]], ignore_index=True)
    assert len(set(checked(copied).table.groups)) == 100
    twice = pd.concat([frame.assign(arm="drug"), frame.assign(arm="rays")], ignore_index=True)
    assert len(set(checked(twice).table.groups)) == 100
    for width, levels in ((3, 3), (8, 2), (14, 2), (3, 12)):
        few = pd.DataFrame(rng.binomial(levels - 1, 0.3, (1000, width))).add_prefix("q")
        assert not repairs(
            few.assign(y=few.sum(axis=1) + rng.normal(size=1000) > few.sum(axis=1).mean())
        )


def test_series_get_their_order_and_a_sorted_table_does_not():
    rng = np.random.default_rng(1)
    walks = pd.DataFrame(rng.normal(size=(120, 4)).cumsum(axis=0), columns=[*"abcy"])
    assert checked(walks).table.times.tolist() == list(range(120))
    shuffled = walks.assign(week=range(120)).sample(frac=1, random_state=0)
    assert checked(shuffled).table.y.tolist() == walks.y.tolist()
    assert not repairs(walks, use="y")
    with pytest.raises(ValueError, match="take rows as independent"):
        checked(walks, intervals=True)
    frame = table()[1].eval("y = 3 * a + y + a * a")
    assert not repairs(frame.sort_values("y")) | repairs(frame.sort_values("a"))


# Values that are no measurements


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (20, 80, [999]),
        (20, 80, [99] * 15),
        (20, 80, [-1] * 15),
        (1, 6, [8, 9] * 9),
        (0, 2, [9] * 15),
        (0, 30, [-9, 97, 98] * 5),
        (0, 30, [999] * 250),
        (-10, 35, [-999.9] * 2),
        (20_000, 90_000, [999_999] * 9),
        (20_000, 90_000, [-99] * 9),
        (1, 6, [-1] * 15),
        (20, 80, [555] * 5),
        (20, 80, [-32768, 999] * 5),
        (100, 140, [0] * 90),
        (0, 90, np.linspace(300, 310, 25)),
        (50, 110, np.linspace(50_000, 110_000, 60)),
        (150, 200, np.linspace(1.5, 2, 30)),
    ],
)
def test_far_values_are_gaps_and_in_the_target_lose_their_rows(low, high, codes):
    rng, frame = table()
    frame["c"] = mixed(rng, rng.integers(low, high, ROWS), codes)
    assert checked(frame).table.X.c.isna().tolist() == frame.c.isin(codes).tolist()
    assert checked(frame, "c").n_rows == checked(frame, keep="c").n_rows == ROWS - len(codes)
    assert not repairs(frame, use="c")


def test_wild_values_are_gaps_beside_any_tail():
    rng, frame = table()
    frame["c"] = mixed(rng, rng.lognormal(3, 0.8, ROWS), [4e6])
    frame["d"] = mixed(rng, rng.normal(18, 4, ROWS), [3e6, 2e4, 700])
    assert checked(frame).table.X.isna().sum().tolist() == [0, 0, 1, 3]


def test_tails_true_zeros_and_ordinary_columns_are_left_alone():
    rng, frame = table()
    makers = [
        lambda: rng.integers(18, 100, ROWS),
        lambda: rng.integers(-1, 2, ROWS),
        lambda: rng.choice([1, 3, 9], ROWS),
        lambda: rng.choice([-2, -1, 1, 2], ROWS),
        lambda: rng.choice([0, 1, 2, 5, 100], ROWS),
        lambda: rng.choice([199, 499, 799, 999], ROWS),
        lambda: rng.poisson(rng.uniform(0.5, 4), ROWS),
        lambda: rng.negative_binomial(0.3, 0.3, ROWS),
        lambda: np.minimum(rng.normal(70, 12, ROWS).round(), 99),
        lambda: rng.lognormal(0, rng.uniform(0.3, 2.5), ROWS),
        lambda: rng.pareto(1.5, ROWS),
        lambda: rng.standard_t(3, ROWS),
        lambda: rng.lognormal(5, 1, ROWS) * (rng.random(ROWS) < 0.7),
        lambda: np.log(rng.integers(3000, 20_000, ROWS)) * (rng.random(ROWS) < 0.75),
        lambda: rng.normal(38, 9, ROWS) * (rng.random(ROWS) < 0.8),
        lambda: np.where(rng.random(ROWS) < 0.4, rng.normal(20, 5, ROWS), rng.gamma(4, 0.3, ROWS)),
    ]
    columns = {f"c{k}_{i}": make() for k, make in enumerate(makers) for i in range(20)}
    assert not repairs(pd.concat([frame, pd.DataFrame(columns)], axis=1))


def test_a_far_value_that_the_target_bears_out_is_true():
    rng, frame = table()
    dose = rng.normal(60, 4, ROWS) * (rng.random(ROWS) < 0.8)
    assert not repairs(frame.assign(dose=dose, y=frame.y + dose / 4))
    treated = rng.random(ROWS) < 0.2
    assert not repairs(frame.assign(treated=treated, y=frame.y + 30 * treated))


def test_a_repair_is_said_recorded_and_made_in_new_rows_too(tmp_path):
    rng, frame = table()
    frame["a"] = np.where(rng.random(ROWS) < 0.05, 999, (50 + 12 * frame.a).round())
    files = {"out": tmp_path / "model.npz", "report": tmp_path / "page.html"}
    study = sw.analyze(frame, "y", **QUICK, **files)
    record = study.to_dict()
    (warning,) = record["warnings"]
    assert record["coefficients"]["a"] == pytest.approx(1 / 12, rel=0.2)
    assert str(study).startswith("Warning: 'a' is 999 on row")
    assert warning["done"] in record["methods"]
    assert "taken as gaps" in files["report"].read_text("utf-8")
    new = frame.iloc[[0, 0, 0]].assign(a=[999, np.nan, 100])
    with pytest.warns(UserWarning, match="Took 999 in 'a' as a gap|is missing"):
        coded, missing, old = sw.load(files["out"]).predict(new)
    assert coded == missing < old


# Survival, half given


@pytest.mark.parametrize(
    ("time", "status", "stops"),
    [
        ("months", "status", True),
        ("OS.time", "OS", True),
        ("tstop", "Overall Survival Status", True),
        ("weeks_to_return", "censored", True),
        ("followUpDays", "result", True),
        ("months", "smoking_status", False),
        ("hours_slept", "status", False),
        ("weight", "died", False),
    ],
)
def test_a_time_beside_a_status_stops(time, status, stops):
    _, frame, days, died = followed()
    values = np.where(died, "dead", "alive") if status == "result" else 1 + died
    frame = frame.assign(**{time: days, status: values})
    if stops:
        with pytest.raises(ValueError, match=f"{status}' like its status.*--event"):
            checked(frame, time)
    assert checked(frame, time, use=time if stops else ()).n_rows == ROWS


def test_an_end_of_study_shows_a_status_whatever_the_names():
    _, frame, days, _ = followed()
    with pytest.raises(ValueError, match="--event"):
        checked(frame.assign(y=np.minimum(days, 500), k=days < 500))


@pytest.mark.parametrize("blank", [np.nan, 0, -1, 99_999])
def test_survivors_without_a_time_stop(blank):
    _, frame, days, died = followed()
    frame = frame.assign(days=np.where(died, days, blank), vital=np.where(died, "Dead", "Alive"))
    with pytest.raises(ValueError, match=r"'Alive'.*last seen"):
        checked(frame, "days", event="vital")


def test_a_time_in_two_columns_stops_and_a_few_gaps_do_not():
    rng, frame, days, died = followed()
    frame["vital"] = np.where(died, "Dead", "Alive")
    two = frame.assign(days=np.where(died, days, np.nan), seen=np.where(died, np.nan, days))
    for event in ("vital", None):
        with pytest.raises(ValueError, match="seem to be in 'seen'"):
            checked(two, "days", event=event)
    gaps = rng.random(ROWS) < 0.1
    assert checked(frame.assign(days=np.where(gaps, np.nan, days)), "days", event="vital").n_rows


def test_dates_written_as_numbers_stop():
    rng, frame, days, died = followed()
    first = rng.integers(42_000, 44_000, ROWS)
    frame = frame.assign(dxDate=first, last_seen=first + days, died=died)
    with pytest.raises(ValueError, match="dates written as numbers"):
        checked(frame, "last_seen", start="dxDate", event="died")
    assert not repairs(frame, "last_seen", start="dxDate", event="died", use="last_seen")


def test_a_forgotten_start_and_follow_up_given_as_the_order_stop():
    _, frame, days, died = followed()
    frame = frame.assign(days=days, status=died)
    with pytest.raises(ValueError, match=r"'tstart'.*--start"):
        checked(frame.assign(tstart=days // 2), "days", event="status")
    with pytest.raises(ValueError, match="--time only puts the rows in order"):
        checked(frame, "status", time="days")


# Not a row for each case


def test_a_long_table_stops_and_visits_do_not():
    wide = table(30)[1].assign(tube=[f"S{k}" for k in range(30)], age=np.arange(30) % 13 + 40)
    long = wide.melt(["tube", "age", "y"], var_name="analyte").assign(unit="mg")
    for options in ({}, {"group": "tube"}):
        with pytest.raises(ValueError, match="a row for each 'tube' and 'analyte'"):
            checked(long, **options)
    two_classes = wide.assign(y=wide.y > 0).drop(columns="age")
    with pytest.raises(ValueError, match="a row for each 'tube' and 'analyte'"):
        checked(two_classes.melt(["tube", "y"], var_name="analyte"))
    assert repairs(long, use="analyte") == {"repeated_rows": ["tube"]}
    assert repairs(long.rename(columns={"analyte": "visit"})) == {"repeated_rows": ["tube"]}


def amounts():
    frame = np.exp(4 + table(60)[1]).round(1)
    frame["share"] = frame.a / (frame.a + frame.b)
    return frame.set_axis([f"Town {k}" for k in range(60)]).rename_axis("place")


def with_sums(frame, parts, where):
    sums = pd.DataFrame({name: frame.loc[rows].sum() for name, rows in parts.items()}).T
    both = pd.concat([frame, sums.assign(share=0.5).round(1)]).rename_axis("place")
    return both.iloc[np.argsort(np.r_[np.arange(len(frame)), where], kind="stable")]


@pytest.mark.parametrize("layout", ["first", "inside", "below", "above", "overlapping"])
def test_sums_among_the_rows_stop(layout):
    frame = amounts()
    parts, where = {"Shire 0": frame.index}, [-1 if layout == "first" else 30]
    if layout in ("below", "above"):
        parts = {f"Shire {k}": frame.index[6 * k : 6 * k + 6] for k in range(10)}
        where = 6 * np.arange(10) + (5.5 if layout == "below" else -0.5)
    if layout == "overlapping":
        parts, where = {"World": frame.index, "Rich": frame.index[:25]}, [9, 20]
    with pytest.raises(ValueError, match=r"'(Shire 0|World)'.*sums? of other rows"):
        checked(with_sums(frame, parts, where))
    assert checked(frame).n_rows == 60


def test_a_level_that_is_the_sum_of_the_others_stops():
    frame = amounts().drop(columns="share").reset_index(drop=True)
    men, women = frame[:30], frame[30:].reset_index(drop=True)
    parts = [men.assign(sex="m"), women.assign(sex="f"), (men + women).assign(sex="both")]
    with pytest.raises(ValueError, match="are sums of other rows"):
        checked(pd.concat(parts, ignore_index=True))


def test_values_that_stand_on_other_rows_stop():
    rng, frame = table()
    frame["record_id"], first = np.arange(ROWS) // 3, np.arange(ROWS) % 3 == 0
    once = frame.assign(a=frame.a.where(first), sex=np.where(first, rng.choice([*"fm"], ROWS), ""))
    farms = frame.assign(farm=pd.Series([*"pqrst"], [0, 90, 91, 200, 250]))[["farm", "a", "y"]]
    for rows in (once.assign(y=frame.y.mask(first)), once.sample(frac=1, random_state=0), farms):
        with pytest.raises(ValueError, match=r"of ('a', 'sex'|'farm') seem to stand once"):
            checked(rows)
    assert checked(once, use=["a", "sex"]).n_rows == ROWS
    for share in (0.05, 0.4, 0.7):
        assert checked(frame.assign(a=frame.a.mask(rng.random(ROWS) < share))).n_rows == ROWS


# Numbers in a notation


@pytest.mark.parametrize(
    ("spell", "low"),
    [
        (lambda k: f"{k // 60}:{k % 60:02}", 200),
        (lambda k: f"{k // 3600}:{k // 60 % 60:02}:{k % 60:02}".removeprefix("0:"), 3550),
        (lambda k: f"{k // 12}'{k % 12}\"", 12),
        (lambda k: f"{k // 60}m {k % 60}s", 200),
        (lambda k: f"{k // 7}w{k % 7}d", 200),
        (lambda k: f"{k // 16} lb {k % 16} oz", 70),
        (lambda k: f"{k // 12} years, {k % 12} months", 30),
        (lambda k: str(pd.Timedelta(seconds=k)), 86_350),
    ],
)
def test_a_notation_with_one_reading_is_a_number(spell, low):
    rng, frame = table()
    numbers = rng.integers(low, low + 90, ROWS)
    frame["c"] = list(map(spell, numbers))
    assert checked(frame).table.X.c.tolist() == numbers.tolist()
    assert checked(frame, "c").table.y.tolist() == numbers.tolist()
    assert repairs(frame) == {"notation": ["c"]}
    assert checked(frame, use="c").table.X.c.dtype == "category"


def test_a_notation_is_read_in_new_rows():
    frame = table()[1]
    seconds = (300 + 20 * frame.a).astype(int)
    clock = frame.assign(a=[f"{k // 60}:{k % 60:02}" for k in seconds])
    study = sw.analyze(clock, "y", **QUICK)
    assert study.predict(clock[:1]).equals(study.predict(frame.assign(a=seconds)[:1]))


@pytest.mark.parametrize(
    ("spelling", "first", "second", "stops"),
    [
        ("{}/{}", (100, 170), (60, 100), True),
        ("{}-{}", (5, 8), (0, 12), True),
        ("{} x {}", (2, 9), (2, 9), True),
        ("{}/{}", (0, 2), (0, 2), False),
        ("{}-{:02}", (2019, 2022), (1, 13), False),
        ("{0}0-{0}9", (1, 10), (0, 1), False),
    ],
)
def test_two_numbers_in_a_cell_stop_unless_they_are_labels(spelling, first, second, stops):
    rng, frame = table()
    frame["c"] = list(map(spelling.format, rng.integers(*first, ROWS), rng.integers(*second, ROWS)))
    if stops:
        with pytest.raises(ValueError, match=r"'c' has .* Split it"):
            checked(frame)
    assert checked(frame, use="c" if stops else ()).table.X.c.dtype == "category"


@pytest.mark.parametrize(("separator", "least"), [("\t", 1000), (",", 100)])
def test_a_point_that_may_mark_thousands_stops(tmp_path, separator, least):
    rng, file = np.random.default_rng(0), tmp_path / "towns.txt"
    people = np.exp(rng.uniform(np.log(least), 12, 50)).astype(int)
    lines = [
        f"{count:,}".replace(",", ".") + f"{separator}{k % 17}" for k, count in enumerate(people)
    ]
    file.write_text("\n".join([f"people{separator}y", *lines]))
    with pytest.raises(ValueError, match="decimals or thousands"):
        checked(file)
    assert checked(file, decimal="comma").table.X.people.tolist() == people.tolist()


def test_one_odd_cell_makes_no_labels_of_a_short_scale():
    rng, frame = table()
    scale = rng.integers(1, 6, ROWS)
    texts = scale.astype(str).astype(object)
    texts[9] = chr(ord("０") + scale[9])
    assert checked(frame.assign(c=texts)).table.X.c.tolist() == scale.tolist()
    texts[9] = "three"
    with pytest.raises(ValueError, match="has 'three' on row 10"):
        checked(frame.assign(c=texts))
    assert checked(frame.assign(c=np.where(scale == 5, "5+", scale))).table.X.c.dtype == "category"
