"""Train a policy by PPO when each step has its own legal actions. It needs the extra `torch`.

An agent picks one of 200 machines for a job. Most are busy, and a faster one pays more.
"""

import torch
from torch.distributions import kl_divergence

from itvcore.torch import MaskedCategorical

N_ENVIRONMENTS, N_ACTIONS = 256, 200

torch.manual_seed(0)
speed = torch.rand(N_ACTIONS)
logits = torch.zeros(N_ACTIONS, requires_grad=True)  # one row, broadcast against every mask
optimiser = torch.optim.Adam([logits], lr=0.1)
n_illegal = 0

for step in range(41):
    idle = torch.rand(N_ENVIRONMENTS, N_ACTIONS) < 0.15
    with torch.no_grad():
        old = MaskedCategorical(logits, idle)
        action = old.sample()
    reward = speed[action]
    advantage = (reward - reward.mean()) / reward.std()
    n_illegal += int((~idle[torch.arange(N_ENVIRONMENTS), action]).sum())

    if step % 10 == 0:
        print(f"step {step:2}: mean reward {reward.mean():.3f}, entropy {old.entropy().mean():.2f}")

    for _ in range(2):
        new = MaskedCategorical(logits, idle)  # with the mask that drew the action
        ratio = (new.log_prob(action) - old.log_prob(action)).exp()
        loss = kl_divergence(old, new) - ratio * advantage - 0.01 * new.entropy()
        optimiser.zero_grad()
        loss.mean().backward()
        optimiser.step()

print(f"illegal actions: {n_illegal}")
