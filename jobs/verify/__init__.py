"""Checks, test reports, guards and metrics: everything that decides whether a tree is green."""
