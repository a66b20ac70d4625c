"""Learn scikit-learn's digits from sets of candidate labels, with every loss.

All losses are tuned alike: the same penalties are tried, and the winner is chosen on held-out
candidate sets, without a look at the true labels. Those serve only to score the test rows.

    python examples/partial_labels.py               # a linear model
    python examples/partial_labels.py --hidden 64
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split

import itvcore as itv
from itvcore.sklearn import PartialLabelClassifier

ALPHAS = [0.03, 0.3, 3, 30, 300]
TRUE = np.eye(10, dtype=bool)
# In row y, the chance that each label is a candidate when the digit is y.
CHANCES = {
    "uniform": np.where(TRUE, 1, 0.3),
    "distractor": np.where(TRUE, 1, np.where(np.roll(TRUE, 1, axis=1), 0.8, 0.1)),
}


def accuracy(loss, chances, hidden, seed):
    """A seed gives every loss the same split, candidates and first weights."""
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    candidates = np.random.default_rng(seed).random((len(y), 10)) < chances[y]
    search = GridSearchCV(
        PartialLabelClassifier(loss, hidden, random_state=seed, max_iter=50),
        {"alpha": ALPHAS},
        cv=ShuffleSplit(1, test_size=0.25, random_state=seed),
    )
    return search.fit(X, candidates).score(X_test, y_test)


def summary(loss, chances, hidden, n_seeds):
    percent = [100 * accuracy(loss, chances, hidden, seed) for seed in range(n_seeds)]
    return f"{np.mean(percent):.1f} ± {np.std(percent, ddof=1):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hidden", type=int, nargs="*", default=[], help="widths of hidden layers")
    parser.add_argument("--seeds", type=int, default=5, help="at least 2")
    parser.add_argument("--losses", nargs="+", default=itv.learn.LOSSES)
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("a spread needs at least 2 seeds")

    print(f"Test accuracy in percent: mean ± standard deviation over {options.seeds} seeds")
    print(f"{'':14}", *(f"{name:>12}" for name in CHANCES))
    for loss in options.losses:
        cells = [summary(loss, table, options.hidden, options.seeds) for table in CHANCES.values()]
        print(f"{loss:14}", *(f"{cell:>12}" for cell in cells), flush=True)
    print(f"{'true labels':14} {summary('nll', TRUE, options.hidden, options.seeds):>12}")


if __name__ == "__main__":
    main()
