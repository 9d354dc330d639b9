"""Serves a saved model on a CPU through csrc/engine, with no torch.

The torch models in `mner.models` are the definition. The tests hold the engine to them.
"""
