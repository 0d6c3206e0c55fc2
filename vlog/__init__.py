"""A signed, verifiable audit log for AI-agent gateways.

The names exported here are the Python API. Every module below this one is internal.
"""

from vlog.entry.proof import ProvedEntry, verify_proof
from vlog.errors import EvidenceError, InputError, TrustError, UnavailableError, VlogError

__all__ = [
    "EvidenceError",
    "InputError",
    "ProvedEntry",
    "TrustError",
    "UnavailableError",
    "VlogError",
    "verify_proof",
]
