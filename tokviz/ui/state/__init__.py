"""What the app keeps for each visitor."""
