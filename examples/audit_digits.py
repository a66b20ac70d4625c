"""Audit three real models of handwritten digits, when each digit's parity is known.

One mask is always right. The other comes from a source that errs in one row of ten.
Needs scikit-learn.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

import itvcore as itv

images, digits = load_digits(return_X_y=True)
x_train, x, y_train, labels = train_test_split(images / 16, digits, train_size=300, random_state=0)

logistic = LogisticRegression(max_iter=1000).fit(x_train, y_train)
svm = LinearSVC(random_state=0).fit(x_train, y_train)
network = MLPClassifier((32,), solver="lbfgs", max_iter=1000, random_state=0).fit(x_train, y_train)
models = {
    "logistic regression": logistic.decision_function(x),
    "linear SVM": svm.decision_function(x),
    "network": network.predict_proba(x),
}

misreported = np.random.default_rng(0).random(len(labels)) < 0.1
for title, parity in (("known", labels % 2), ("sometimes wrong", (labels + misreported) % 2)):
    allowed = np.arange(10) % 2 == parity[:, None]
    for name, scores in models.items():
        print(f"=== Parity {title}: {name} ===\n\n{itv.audit(scores, labels, allowed)}\n")
    print(f"=== Parity {title}: all models ===\n\n{itv.compare(models, labels, allowed)}\n")
