"""Pieces, spans and losses: the data that every other layer shares."""
