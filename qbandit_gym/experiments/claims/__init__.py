"""The paper's Results 1 to 8 as experiments, with computed verdicts: `qbandit reproduce`."""

from qbandit_gym.experiments.claims.reproduction import Reproduction, reproduce
from qbandit_gym.experiments.claims.verdicts import Claim, ClaimKind, Verdict

__all__ = ["Claim", "ClaimKind", "Reproduction", "Verdict", "reproduce"]
