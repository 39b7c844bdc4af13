"""A tiny kernel compiler with the habits of real ones: a thread pool and a disk cache."""

from minijit.fusion import Fusion

__all__ = ["Fusion"]
