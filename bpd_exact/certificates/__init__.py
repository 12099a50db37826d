"""Counts with a proof that proofs_check/certificate.py verifies. See docs/certificates.md."""

from bpd_exact.certificates.writing import MAX_BYTES, certify

__all__ = ["MAX_BYTES", "certify"]
