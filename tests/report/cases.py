import numpy as np
import pandas as pd

MARKUP = "</script><b>bold</b> & {{ 1 + 1 }}"
AWKWARD = ["=1+1", '"=A1", b', "-x", r"$\oops$", "</script><b>", "a\u202eb", "遺伝子", "x" * 300]
PLAIN = {"rule": "1se", "intervals": False}  # whose table is that of a model on the path
REWRITE = "show(0); listModel(other.table, models.chosen)"  # the chosen model, by the script


def _houses(n=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"area": rng.normal(110, 30, n), "age": rng.integers(0, 90, n)})
    frame["garden"] = rng.choice(["yes", "no"], n)
    frame["district"] = rng.choice(
        ["centre", "harbour", "north", "hills"], n, p=[0.4, 0.3, 0.2, 0.1]
    )
    frame["agent"], frame["noise"] = rng.choice(list("ABC"), n), rng.normal(size=n)
    place = frame.district.map({"centre": 0, "harbour": 0, "north": -4e4, "hills": 7e4})
    value = 2400 * frame.area - 900 * frame.age - 3e4 * (frame.garden == "yes") + place
    return frame.assign(price=value + rng.normal(3e5, 4e4, n))


HOUSES = _houses()
SHARES = HOUSES[["age", "garden"]].assign(share=HOUSES.area / 1e4, dear=HOUSES.price > 5e5)
