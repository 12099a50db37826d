"""GPD to a relative error, where uniform samples would never meet a good policy, or a bad one.

``target`` says which policies are sought. ``tempering`` and ``walking`` each give unbiased
estimates of their share, from the kernels in ``kernels``, and ``repeats`` chooses between the two
and turns independent repeats into an interval. docs/internals/estimators.md has the methods.
"""
