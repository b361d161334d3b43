import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tokviz.model.packed_texts import PackedTexts


@given(st.lists(st.text("aé😀\n\r", max_size=4)))
def test_packed_texts_act_as_a_list_in_another_process(texts):
    packed = pickle.loads(pickle.dumps(PackedTexts.of(texts)))
    assert [*packed] == packed[:] == texts
    assert packed.ended_by(";").decode() == "".join(f"{text};" for text in texts)
    for character in "é\n":
        having = packed.having(packed.points == ord(character))
        assert having.tolist() == [character in text for text in texts]
        assert [*packed.where(np.array(having))] == [text for text in texts if character in text]
