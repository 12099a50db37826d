"""The ``bpd-check`` command: arguments and printing only."""
