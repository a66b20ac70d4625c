"""What lies behind `itvcore.learn` and `itvcore.sklearn`."""
