"""What kernels share: compilation, its cache, pointers, vectors and threads."""
