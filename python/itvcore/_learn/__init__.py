"""What lies behind `itvcore.learn`."""
