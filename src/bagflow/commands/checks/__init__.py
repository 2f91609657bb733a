"""Checks of each fast path against the plain one, for `bagflow doctor` and the GPU benchmark."""
