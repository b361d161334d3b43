import gc
import weakref

from tokviz.loading.handle import KEPT_OPEN, open_cached
from tokviz.loading.names import locate


def test_a_tokenizer_that_is_no_longer_kept_open_is_freed():
    spec = locate("demo:instruct")
    gc.disable()  # As good as in a worker, which puts collecting off.
    try:
        first = weakref.ref(open_cached(spec, ("first",)).backend)
        assert first().definition
        for number in range(2 * KEPT_OPEN + 1):
            open_cached(spec, (number,))
        assert first() is None
    finally:
        gc.enable()
