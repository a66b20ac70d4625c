"""What users store. Only this package knows an older format, and upgrades it."""
