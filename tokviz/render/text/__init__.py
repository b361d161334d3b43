"""The labels and table cells that reports, the token view and the app have in common."""
