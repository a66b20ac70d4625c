"""Checking published claims by machine."""

from itvcore._verify.run import verify

__all__ = ["verify"]
