"""Checks of the paper's claims, and the certificate checker."""
