"""Writes the committed files that follow from the operation table and the Python bindings."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
