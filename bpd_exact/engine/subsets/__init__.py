"""The policies in one bin as a set, which can be weighed within a box, listed and drawn from.

Methods may offer such a set; see ``engine/members.py``. What none offers is found by counting
boxes. docs/internals/explaining.md has the costs.
"""
