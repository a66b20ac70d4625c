"""`verify`."""

from itvcore._core.montecarlo import MAX_SAMPLES
from itvcore._inputs.scalars import Rng, as_count, as_seed
from itvcore._output.progress import progress_bar
from itvcore._verify.claim import Claim
from itvcore._verify.claims import (
    accuracy,
    classifiers,
    learning,
    retraining,
    shared_label,
    structured,
)
from itvcore._verify.result import Entry, Verdict, Verification

_GROUPS = classifiers, structured, learning, shared_label, accuracy, retraining
CLAIMS = [claim for group in _GROUPS for claim in group.CLAIMS]


def verify(
    *, n_samples: float = 1_000_000, rng: Rng = 0, progress: bool | None = None
) -> Verification:
    """Test by experiment the published claims that this library builds on, and its own.

    Each claim is tested with random instances, a search for counterexamples or a training run. A
    counterexample refutes a claim. Finding none is evidence, not proof. The names of the library's
    own claims start with "Ours".

    Parameters
    ----------
    n_samples : int
        The number of random instances for each loss. Costlier experiments use fewer.
    rng : int, numpy.random.Generator or None
        The seed, or a generator to draw one from. None takes a new seed.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal or in a notebook.

    Returns
    -------
    Verification
        A list with an entry for each claim. The list has `holds`, `n_samples` and `seed`. Both it
        and its entries print as a report, and have `to_dict()`. An entry has:

        - `name`, `statement` and `note`: the claim, and any remark on it.
        - `convention`: the interpretation that was tested, such as the exact mask.
        - `holds`: whether all of the `evidence` supports the claim.
        - `other_readings`: the results under other interpretations.

    References
    ----------
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.
    - Zombori (2025). Learning from constraints. Lecture slides.

    Examples
    --------
    >>> import itvcore as itv
    >>> entry = itv.verify(n_samples=1000)[0]
    >>> entry.name, entry.holds
    ('Theorem 4.2', True)
    """
    entries = Verification([], as_count(n_samples, "n_samples", 1, MAX_SAMPLES), as_seed(rng))
    with progress_bar(progress, len(CLAIMS), unit=" claims") as report:
        for claim in CLAIMS:
            entries.append(check(claim, entries.n_samples, entries.seed))
            if report:
                report(len(entries))
    return entries


def check(claim: Claim, n_samples: int, seed: int) -> Entry:
    main, *others = (
        Verdict(convention, tuple(run(n_samples, seed)))
        for convention, run in claim.readings.items()
    )
    return Entry(
        main.convention, main.evidence, claim.name, claim.statement, (*others,), claim.note
    )
