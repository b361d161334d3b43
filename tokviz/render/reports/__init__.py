"""Each module's `report` turns one kind of result into blocks. The app draws parts of them."""
