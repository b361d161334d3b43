"""The Chat page: `composer` takes the conversation, and `page` shows what becomes of it."""
