"""The part of `leakloop watch` that runs in a Python program. boot/ imports it when needed."""
