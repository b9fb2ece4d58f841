"""Draw the README's picture: python docs/pictures/overview.py"""

from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import qbandit_gym

ID = "qbandit_gym:qbandit/PauliPure-v0"
AGENTS = ["auto", "kl-ucb(delta=0.035)", "thompson", "ucb"]

env = gym.make(ID, n_qubits=2, horizon=10_000, per_arm_info=True)
results = qbandit_gym.compare(env, AGENTS, runs=1000, record=["counts"])
_, info = env.reset(seed=int(results["auto"].seeds[0]))
means, pulls = info["optimal_value"] - info["gaps"], results["auto"].counts[0]
order = np.argsort(-means)
labels = np.array(env.unwrapped.problem.arms.labels)[order]

figure = Figure(figsize=(9, 3.1), dpi=110, layout="constrained")
axes = figure.subplot_mosaic([["means", "regret"], ["pulls", "regret"]], width_ratios=[1.1, 1])
axes["means"].bar(labels, means[order], color="0.6")
axes["means"].set(title="A hidden state fixes the mean of every arm", ylabel="mean", xticks=[])
axes["pulls"].bar(labels, pulls[order], log=True)
axes["pulls"].set(title="In one run, auto finds the best", ylabel="pulls", ylim=(0.7, 2e4))
results.plot(ax=axes["regret"], scale="linear", bounds=False)
axes["regret"].set(title="Agents meet the same 1,000 states", ylabel="mean regret")
for ax in axes.values():
    ax.title.set_fontsize(10)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)

path = Path(__file__).with_suffix(".png")
figure.savefig(path)
Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)
