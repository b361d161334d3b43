"""Check that what is served tokenizes, chats and stops like what was trained."""
