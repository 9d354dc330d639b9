"""Clients for a running server. They never import torch."""
