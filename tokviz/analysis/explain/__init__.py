"""Why a text became these tokens."""
