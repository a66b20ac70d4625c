"""Computing a grid, in this process or on workers."""
