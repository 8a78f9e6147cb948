"""Dates and durations, which SPSS, Stata and SAS store as numbers and tell only by a format."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

DAY = 86_400.0  # seconds
YEAR = 365.25 * DAY
FIRST, LAST = np.datetime64("0001-01-01", "ms"), np.datetime64("9999-12-31T23:59:59", "ms")


class Clock(NamedTuple):
    formats: str  # a pattern for the start of their names
    unit: float  # in seconds
    origin: str | None  # None for a duration


SPSS = [
    Clock(r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS", 1.0, "1582-10-14"),
    Clock(r"[DM]?TIME", 1.0, None),
]
STATA = [
    Clock(r"%-?t[cC](?:[Hh]{1,2}|MM|mm|SS|ss|s|[AaPp]\.?[Mm]|[\W_])+$", 1e-3, None),
    Clock(r"%-?t[cC]", 1e-3, "1960-01-01"),
    Clock(r"%-?t?d", DAY, "1960-01-01"),
    Clock(r"%-?tw", YEAR / 52, "1960-01-04"),  # a day in the middle stands for each period
    Clock(r"%-?tm", YEAR / 12, "1960-01-15"),
    Clock(r"%-?tq", YEAR / 4, "1960-02-15"),
    Clock(r"%-?th", YEAR / 2, "1960-04-01"),
]
SAS = [
    Clock(r"(TIME|TIMEAMPM|HHMM|HOUR|MMSS|TOD|NLTIME|(B|E|IS)8601(T[MXZ]|LZ))$", 1.0, None),
    Clock(
        r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM.*|EURDFDT"
        r"|(B|E|IS)8601(D[NTXZ]|LX))$",
        1.0,
        "1960-01-01",
    ),
    Clock(
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|NLDATE.*"
        r"|(WEEK|WORD)DAT[EX]|EURDF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA|YEAR|MONNAME|DOWNAME)$",
        DAY,
        "1960-01-01",
    ),
]


def clock_of(written: str | None, clocks: list[Clock]) -> Clock | None:
    return next((each for each in clocks if re.match(each.formats, written or "")), None)


def as_times(column: pd.Series, clock: Clock) -> pd.Series:
    """Dates or durations. A date outside the years 1 to 9999 becomes a gap."""
    seconds = column.to_numpy(float, na_value=np.nan) * clock.unit
    if clock.unit > DAY:
        seconds = DAY * np.round(seconds / DAY)
    spans = np.clip(1e3 * seconds, -1e17, 1e17).round().astype("timedelta64[ms]")
    if clock.origin is None:
        return pd.Series(spans, column.index)
    dates = np.datetime64(clock.origin, "ms") + spans
    return pd.Series(dates, column.index).where((dates >= FIRST) & (dates <= LAST))
