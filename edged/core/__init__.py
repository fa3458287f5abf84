"""Templates and records, kernels and intrinsics, and network inference."""
