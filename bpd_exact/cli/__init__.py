"""The ``bpd`` command: arguments and printing only."""
