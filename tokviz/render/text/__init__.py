"""The labels and words that reports, the token view and the app have in common."""
