"""Counts with a proof that proofs_check/certificate.py verifies.

docs/formats/certificates.md specifies the file.
"""

from bpd_exact.certificates.writing import MAX_BYTES, certify

__all__ = ["MAX_BYTES", "certify"]
