"""Counting by conditioning, independent parts and a cache: docs/internals/parts.md."""
