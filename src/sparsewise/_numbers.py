"""Numbers as a person reads them. `numbers.js` rounds in the same way, for the slider."""

import math

DIGITS, MOST_DIGITS = 3, 7
PLAIN_POWERS = range(-6, 13)  # of ten, which need no exponent
LEAST_P = 1e-4
ABSURD_RATIO = 1000


class Number(str):
    """A number as it is shown. It keeps all its digits in `value`, for a download."""

    value: float

    def __new__(cls, text: str, value: float) -> "Number":
        number = super().__new__(cls, text)
        number.value = float(value)
        return number


def rounded(value: float, digits: int = DIGITS, sign: str = "") -> str:
    """To so many significant digits, with thousands marked. Empty if there is no number."""
    if not (math.isfinite(value) and value):
        return "" if value else Number("0", 0)
    mantissa, power = f"{value:{sign}.{digits - 1}e}".split("e")
    if int(power) not in PLAIN_POWERS:
        return Number(f"{mantissa}e{int(power)}", value)
    decimals = max(digits - 1 - int(power), 0)
    return Number(f"{float(f'{mantissa}e{power}'):{sign},.{decimals}f}", value)


def brief(value: float, digits: int = DIGITS) -> str:
    """For a sentence, where no zeros are needed to line it up."""
    text = rounded(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def signed(value: float) -> str:
    return rounded(value, sign="+")


def ratio(logarithm: float, reach: float = 0.0) -> str:
    """With digits enough to tell it from 1, or from its neighbours that are `reach` away."""
    gap = reach or abs(logarithm) or 1.0
    digits = 1 + (logarithm >= 0) - math.floor(math.log10(gap))
    return rounded(math.exp(min(logarithm, 700.0)), min(max(digits, DIGITS), MOST_DIGITS))


def ratio_step(logarithm: float, scale: float) -> float:
    """The rise to give a ratio for: 1, unless that is far beyond the data and the ratio absurd."""
    absurd = abs(logarithm) > math.log(ABSURD_RATIO) and scale > 0
    return 10.0 ** min(round(math.log10(scale)), 0) if absurd else 1.0


def per(step: float) -> str:
    """What follows the name of a term whose figures are for this step."""
    return f" (per {rounded(step, 1)})" * (step != 1)


def decimal(value: float, places: int = 3) -> str:
    return Number(f"{value:z,.{places}f}", value) if math.isfinite(value) else ""


def percent(share: float) -> str:
    return Number(f"{share:z.0%}", share) if math.isfinite(share) else ""


def probability(p: float) -> str:
    return Number(f"<{LEAST_P}", p) if p < LEAST_P else rounded(p, 2)
