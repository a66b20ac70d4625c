"""Write coefficients.rs: `python rust/core/src/math/fit_coefficients.py` (needs mpmath).

Each polynomial interpolates at Chebyshev nodes, which comes within a bit of the minimax one. It
fits only what is left of its function after the leading terms, so that those stay exact.
"""

from collections.abc import Callable
from pathlib import Path

import mpmath as mp
import numpy as np

mp.mp.dps = 60


def exp_tail(r: mp.mpf) -> mp.mpf:
    return mp.hyp1f1(1, 3, r) / 2


def ln_tail(z: mp.mpf) -> mp.mpf:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def sin_turns(z: mp.mpf) -> mp.mpf:
    return mp.sinpi(2 * mp.sqrt(z)) / mp.sqrt(z)


def cos_tail(z: mp.mpf) -> mp.mpf:
    return (mp.cospi(2 * mp.sqrt(z)) - 1) / z


def constant(
    name: str, doc: str, function: Callable[[mp.mpf], mp.mpf], span: list[mp.mpf], n_terms: int
) -> str:
    rounded = np.float32 if name.endswith("F32") else np.float64
    terms = "".join(f"    {float(rounded(c))!r},\n" for c in mp.chebyfit(function, span, n_terms))
    return f"\n/// {doc}\n#[rustfmt::skip]\npub const {name}: [f64; {n_terms}] = [\n{terms}];\n"


def main() -> None:
    half_ln_2 = mp.ln(2) / 2 * mp.mpf("1.001")
    exp = ("(eʳ − 1 − r) / r² for |r| ≤ ½ ln 2.", exp_tail, [-half_ln_2, half_ln_2])
    ln = ("(2 atanh(s) / s − 2) / s² in s², for |s| ≤ 3 − 2√2.", ln_tail, [0, (3 - 8**0.5) ** 2])
    eighth_squared = [0, mp.mpf(1) / 64]
    Path(__file__).with_name("coefficients.rs").write_text(
        "//! Polynomials, highest power first. Written by `fit_coefficients.py`.\n"
        "#![allow(clippy::approx_constant)]\n"
        + constant("EXP_F64", *exp, 10)
        + constant("EXP_F32", *exp, 5)
        + constant("LN_F64", *ln, 7)
        + constant("LN_F32", *ln, 3)
        + constant("SIN_F64", "sin(2πt) / t in t², for |t| ≤ ⅛.", sin_turns, eighth_squared, 7)
        + constant("COS_F64", "(cos(2πt) − 1) / t² in t², likewise.", cos_tail, eighth_squared, 7),
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
