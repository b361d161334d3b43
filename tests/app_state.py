"""Reach the app's tokenizers without a browser."""

from concurrent.futures import wait

from tokviz.ui.state.state import State


def opened(visitor, name, state=None):
    """Open a tokenizer as a page would. Return its handle, or raise the error shown there."""
    while (tokenizers := visitor.tokenizers.get(state or State(), [name])).loading:
        wait(tokenizers.loading.values())
    if tokenizers.failed:
        raise tokenizers.failed[name]
    return tokenizers.handles[name]
