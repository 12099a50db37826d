"""Exact bad-policy density (BPD) of finite Markov decision processes.

The notation is that of the paper "Bad-Policy Density: A Measure of Reinforcement Learning
Hardness". A policy picks one action in every state, V is its expected discounted reward from the
start, and BPD at a threshold tau is the fraction of policies with V <= tau (Definition 1, spelled
out in ``reference.py``). GPD = 1 - BPD.

The names in ``__init__.pyi`` are the public interface; the modules behind them are not. Each
loads on first use, so that a small count pays for neither Numba nor SymPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
