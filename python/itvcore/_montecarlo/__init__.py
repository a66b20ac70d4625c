"""Monte-Carlo estimation of relative errors."""
