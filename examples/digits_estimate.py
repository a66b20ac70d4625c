"""What forbidding labels does to a real model, under three losses.

Two classifiers learn scikit-learn's digits. On held-out images, the stronger one's probabilities
stand for the truth, and the weaker one's scores are the hypothesis. Needs the extra `sklearn`.
"""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

import itvcore as itv


def main() -> None:
    images, digits = load_digits(return_X_y=True)
    train, test, train_digits, test_digits = train_test_split(
        images / 16, digits, test_size=0.5, random_state=0
    )
    strong = LogisticRegression(max_iter=1000).fit(train, train_digits)
    weak = LinearSVC(random_state=0).fit(train[:150], train_digits[:150])
    print(f"accuracy of the truth: {strong.score(test, test_digits):.1%}")
    print(f"accuracy of the hypothesis: {weak.score(test, test_digits):.1%}\n")

    probs, scores = strong.predict_proba(test), weak.decision_function(test)
    print(f"{'mask':17}{'loss':18}{'u':>8}{'c':>8}{'violations':>12}{'largest gap':>13}")
    for allowed in (itv.RandomMask(0.5), itv.ForbidTop(1)):
        for loss in ("cross_entropy", "zero_one", "pairwise:sigmoid"):
            e = itv.estimate(loss, probs=probs, scores=scores, allowed=allowed, rng=0)
            print(
                f"{allowed!r:17}{loss:18}{e.unconstrained.mean:8.4f}{e.constrained.mean:8.4f}"
                f"{e.violation_rate:12.2%}{e.max_gap:13.4f}"
            )


if __name__ == "__main__":
    main()
