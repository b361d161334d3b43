"""The sentences and table cells that the terminal and the HTML have in common."""
