"""Checks of the paper's claims, and the certificate checker.

The names in ``__init__.pyi`` are the public interface. Each loads on first use, so that verifying
a certificate needs none of what the claims need.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
