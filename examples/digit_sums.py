"""Learn to read handwritten digits from the sums of pairs alone, with NLL and with Libra.

The model never sees a digit's label. Needs scikit-learn for the data, and PyTorch.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import itvcore as itv
from itvcore.torch import partial_label_loss

N_PAIRS = 3000
N_STEPS = 200

images, digits = load_digits(return_X_y=True)
images = torch.tensor(images / 16, dtype=torch.float32)
train_images, test_images, train_digits, test_digits = train_test_split(
    images, digits, test_size=0.3, random_state=0
)

pairs = np.random.default_rng(0).integers(len(train_digits), size=(N_PAIRS, 2))
sums = itv.SumRule(train_digits[pairs].sum(axis=1))  # all that training knows of the labels

print("loss   digits read correctly   probability of the true sum")
for loss in ("nll", "libra"):
    torch.manual_seed(0)
    model = torch.nn.Linear(64, 10)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(N_STEPS):
        optimiser.zero_grad()
        scores = model(train_images)[pairs]  # (pairs, 2 variables, 10 values)
        partial_label_loss(scores, sums, loss=loss).backward()
        optimiser.step()

    with torch.no_grad():
        accuracy = np.mean(itv.predict(model(test_images)) == test_digits)
        probability = np.exp(sums.log_prob_allowed(model(train_images)[pairs])).mean()
    print(f"{loss:<6} {accuracy:>21.1%} {probability:>29.1%}")
