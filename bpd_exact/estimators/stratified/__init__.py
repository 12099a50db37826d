"""Stratified sampling of what a search leaves open: a guaranteed interval for a rare side.

``search`` is the compiled search, and ``branching`` says where it splits. ``units`` shares one
round among threads or a cluster, and ``rounds`` raises the rate until the interval is tight.
docs/internals/sampling.md describes the method and proves its guarantee.
"""
