"""The Chat page.

`composer` takes the conversation, `template_editor` an edited template, and `page` shows what
becomes of them.
"""
