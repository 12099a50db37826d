"""Gymnasium environments.

``reader`` makes an environment and picks the way to read it: ``table`` if it publishes its
transitions, and otherwise ``exploration``, for which ``minigrid`` supplies MiniGrid's states.
"""
