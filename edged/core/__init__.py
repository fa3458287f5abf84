"""Templates and their packed form, kernels and intrinsics, and network inference."""
