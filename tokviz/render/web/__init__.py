"""The token view: its JavaScript, and the data that Python sends to it."""
