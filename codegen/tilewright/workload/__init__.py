"""Reads workloads: files of problems. docs/workloads.md describes them."""
