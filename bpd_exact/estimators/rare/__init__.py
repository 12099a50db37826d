"""GPD to a relative error, where uniform samples would never meet a good policy, or a bad one.

``target`` says which policies are sought. ``tempering``, ``annealing`` and ``walking`` each give
unbiased estimates of their share, from the compiled loops in ``kernels`` and ``certain``. The first
two move ``populations``. ``repeats`` chooses among the three, and turns independent repeats into an
interval. docs/internals/estimators.md has the methods.
"""
