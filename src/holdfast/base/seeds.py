"""Random numbers that depend on what they are for, not on what was drawn before."""

import hashlib

import numpy as np


def generator(seed: int, *identity: object) -> np.random.Generator:
    digest = hashlib.sha256(repr(identity).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:8])])
