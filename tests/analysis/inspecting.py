"""What the Inspect page shows of the text that a finding or a cause offers."""


def opened(tokenizer, text):
    """Return what Inspect gets for the text, or None for an error."""
    assert text
    try:
        return tokenizer.inspect(text)
    except ValueError:
        return None


def checked_texts(old, new, causes):
    """Check that each cause has a text exactly if Inspect shows it, and return those texts."""
    for cause in causes:
        text = cause.inspect_text or cause.witness or "a"
        before, after = opened(old, text), opened(new, text)
        if before is None or after is None:
            differs = before is not after
        elif cause.stage == "decoder":
            differs = before.mismatch != after.mismatch
        else:
            differs = (before.tokens, before.mismatch) != (after.tokens, after.mismatch)
        assert differs == (cause.inspect_text is not None), cause
    return [cause.inspect_text for cause in causes]
