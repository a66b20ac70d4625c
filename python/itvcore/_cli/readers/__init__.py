"""Reading the files that the commands are given: arrays, tables and study files."""
