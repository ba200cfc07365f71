"""Adapters for trainers. Each module imports its trainer, and this package imports none of them.

    from headrace.integrations.transformers import Trainer
    from headrace.integrations.accelerate import prepare
    from headrace.integrations.torchtitan import DataLoader

Lightning needs none: give it the Loader.
"""
