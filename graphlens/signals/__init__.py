"""Anomalies in the output of market classifiers."""
