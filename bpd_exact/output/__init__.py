"""The one place that turns results into rows: lines for people, JSON, and tables for files.

There is a module for each kind of result. A function that shows a value or a threshold takes the
user's ``Units``. The results' classes call these functions to show themselves in a notebook, so
this package imports those classes for annotations only.
"""
