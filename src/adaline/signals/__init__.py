"""Adaptive filtering: the neuron fed from a delay line."""
