"""The one table to publish: shrunk coefficients, and beside them the estimates with intervals."""

from typing import Any

import numpy as np
import pandas as pd

from sparsewise.analysis.findings import Findings
from sparsewise.data.variables import Variable
from sparsewise.inference.result import Inference
from sparsewise.report.listing import Listing


def published_frame(findings: Findings, inference: Inference) -> pd.DataFrame:
    """Every term of a column that either method selected, or that was kept; the surest first."""
    shown = {*findings.model.selected_, *inference.selected, *findings.kept}
    places = [j for j, variable in enumerate(inference._variables) if variable.column in shown]
    terms = [inference._variables[j] for j in places]
    shrunk = dict(zip(findings.variables, findings.model.coef[0], strict=True))

    def against_reference(term: Variable) -> float:
        reference = inference._references.get(term.column)
        base = 0.0 if reference is None else shrunk.get(term._replace(level=reference), 0.0)
        return shrunk.get(term, 0.0) - base

    frame = pd.DataFrame(terms, inference.table.index[places], ["column", "level"])
    frame["reference"] = [inference.references.get(term.column) for term in terms]
    frame["shrunk_coefficient"] = np.array(list(map(against_reference, terms)), float)
    frame["shrunk_per_std"] = frame.shrunk_coefficient * inference._scales[places]
    if findings.stability is not None:
        frequencies = dict(zip(findings.variables, findings.frequencies[0], strict=True))
        frame["stability"] = np.array([frequencies.get(term, np.nan) for term in terms], float)
    frame[list(inference.table)] = inference.table.to_numpy()[places]
    if (ratios := inference.ratios) is not None:
        name = f"{inference._ratio_name}".replace(" ", "_")
        frame[[name, f"{name}_low", f"{name}_high"]] = ratios.to_numpy()[places]
    order = np.lexsort((frame.p_value, ~frame.column.isin(findings.kept)))
    return frame.iloc[order]


def published_listing(findings: Findings, inference: Inference, heading: str) -> Listing:
    frame, name, rows = published_frame(findings, inference), inference._ratio_name, []
    stem = f"{name}".replace(" ", "_")
    keys = [stem, f"{stem}_low", f"{stem}_high"] if name else ["estimate", "low", "high"]
    for term, row in frame.iterrows():
        value, low, high = (f"{row[key]:.4g}" for key in keys)
        figures = [value, f"{low} to {high}"] if np.isfinite(row.low) else ["", "no interval"]
        tested = np.isfinite(row.low) or row.p_value < 1
        tests = [f"{row[key]:.2g}" if tested else "" for key in ("p_value", "q_value")]
        shrunk = np.exp(min(row.shrunk_coefficient, 700)) if name else row.shrunk_coefficient
        label = f"{term}" + (f" vs {row.reference}" if isinstance(row.reference, str) else "")
        marked = label + " *" * bool(
            row.q_value <= (0.05 if row.column in findings.kept else inference.fdr)
        )
        stable = [f"{row.stability:.0%}".replace("nan%", "")] if "stability" in row else []
        rows.append([marked, *figures, *tests, f"{shrunk:.4g}", *stable])
    header = ["variable", name or "estimate", "95% interval", "p", "q", "shrunk"]
    return Listing(heading, header + ["stability"] * ("stability" in frame), rows)


def inference_record(inference: Inference) -> dict[str, Any]:
    """Terms that were not tested are left out."""
    table = inference.table
    if (ratios := inference.ratios) is not None:
        table = pd.concat(
            [table, ratios.set_axis(["ratio", "ratio_low", "ratio_high"], axis=1)], axis=1
        )
    table = table[table.low.notna() | (table.p_value < 1)]
    return {
        "selected": inference.selected,
        "table": {
            term: {key: None if np.isnan(value) else float(value) for key, value in row.items()}
            for term, row in table.iterrows()
        },
        "fdr": inference.fdr,
        "references": inference.references,
        "near_duplicates": inference.near_duplicates,
    }
