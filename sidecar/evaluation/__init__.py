"""Measuring how well a model learns, in scratch homes and through the real guards."""
