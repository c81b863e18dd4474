"""Measures and pictures terminal interfaces. See README.md."""
