"""A sweep as records, tables, plots and a report."""
