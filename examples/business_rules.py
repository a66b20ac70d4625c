"""Choose an offer for each of a million customers, under rules that the model never saw."""

import numpy as np

import itvcore as itv

OFFERS = ["savings", "current account", "credit card", "car loan", "mortgage", "pension"]
CREDIT = [OFFERS.index(name) for name in ("credit card", "car loan", "mortgage")]
N_CUSTOMERS = 1_000_000

rng = np.random.default_rng(0)
scores = rng.standard_normal((N_CUSTOMERS, len(OFFERS)), dtype=np.float32)  # your model's logits
is_minor = rng.random(N_CUSTOMERS) < 0.1
already_has = rng.random(scores.shape) < 0.3

# Offer nothing twice, and no credit to minors.
allowed = ~already_has
allowed[is_minor] &= itv.forbid(CREDIT, len(OFFERS))

# The rules leave some customers with no offer. Rejection gives them -1 instead of an error.
offer = itv.predict(scores, allowed, infeasible="reject")
served = offer >= 0
changed = served & (offer != itv.predict(scores))
kept = np.exp(itv.log_prob_allowed(scores, allowed))

print(f"customers with no offer:       {np.mean(~served):.1%}")
print(f"offers that the rules changed: {changed.mean():.1%}")
print(f"probability that they kept:    {kept.mean():.1%}")
print(f"credit offered to minors:      {np.isin(offer[is_minor], CREDIT).sum()}")

shortlists = itv.top_k(scores[:3], allowed[:3], k=3, infeasible="reject")
for customer, shortlist in enumerate(shortlists):
    print(f"customer {customer}:", ", ".join(OFFERS[label] for label in shortlist if label >= 0))
