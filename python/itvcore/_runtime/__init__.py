"""The process that the library runs in: its threads, its CPU and its optional packages."""
