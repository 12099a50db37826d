"""The policies in one bin as a set, which can be weighed within a box, listed and drawn from.

A *weight* is a number of policies, or under a prior the sum of their whole-number weights.
docs/internals/explaining.md describes the three ways in which a subset is held.
"""
