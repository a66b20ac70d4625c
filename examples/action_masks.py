"""Train a policy by REINFORCE when each step has its own legal actions.

An agent picks one of 1,000 machines for a job. Most are busy, and a faster one pays more.
"""

import numpy as np

import itvcore as itv

N_ENVIRONMENTS, N_ACTIONS = 2048, 1000
LEARNING_RATE = 300.0

rng = np.random.default_rng(0)
speed = rng.random(N_ACTIONS)
logits = np.zeros(N_ACTIONS, np.float32)  # one row, broadcast against every environment's mask
probs = np.empty((N_ENVIRONMENTS, N_ACTIONS), np.float32)  # reused by every step
n_illegal = 0

for step in range(41):
    idle = rng.random(probs.shape, dtype=np.float32) < 0.05
    action = itv.sample(logits, idle, rng=rng)
    reward = speed[action]
    n_illegal += np.count_nonzero(~idle[np.arange(N_ENVIRONMENTS), action])

    if step % 10 == 0:
        entropy = itv.entropy(logits, idle).mean()
        print(f"step {step:2}: mean reward {reward.mean():.3f}, entropy {entropy:.2f}")

    # The gradient of ln p(action) is one_hot(action) - probs, with the mask that drew the action.
    itv.softmax(logits, idle, out=probs)
    advantage = (reward - reward.mean()).astype(np.float32)
    gradient = np.bincount(action, advantage, N_ACTIONS) - advantage @ probs
    logits += LEARNING_RATE * gradient / N_ENVIRONMENTS

print(f"illegal actions: {n_illegal}")
