"""Proved bounds on values, in compiled code, for one policy or for a box of policies.

``arrays`` turns any policy space into floats, ``shifting`` first moves its values to where floats
see most, and ``kernels`` and ``screening`` tighten the bounds.
docs/internals/sampling.md proves them.
"""
