# SPDX-License-Identifier: MIT
"""Runs a PyTorch model on the operators that are fastest on this card."""

from .model import Optimized, optimize

__all__ = ["Optimized", "optimize"]
