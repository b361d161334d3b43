"""Only the app's owner can name a server. A link, a workspace or a guest causes no request."""

from urllib.parse import urlencode

import pytest

from tests import servers
from tests.app_state import opened
from tokviz.ui.state import actions, sharing
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.visitor import Visitor
from tokviz.ui.state.workspace import Workspace


@pytest.fixture
def server():
    answers = {
        "/v1/models": {"data": [{"id": "m", "owned_by": "vllm"}]},
        "/tokenize": {"tokens": [7], "token_strs": ["a"]},
    }
    with servers.mock(lambda path, _: (200, answers[path])) as running:
        yield running


def test_the_owner_adds_a_server_and_no_link_holds_it(server):
    address, _ = server
    visitor = Visitor([], Role.OWNER)
    (name,) = visitor.tokenizer_list.add_typed(address)
    assert opened(visitor, name).backend.encode("a", True).tolist() == [7]
    state = actions.choose_tokenizers(State(), ["demo:bpe", name])
    assert "127.0.0.1" not in sharing.to_query(state) + sharing.to_file(state, visitor)


@pytest.mark.parametrize("role", [Role.GUEST, Role.UNINVITED])
def test_a_guest_gets_no_server_not_even_one_that_was_launched(role, server):
    address, requests = server
    visitor = Visitor([address], role)
    assert address not in str([visitor.tokenizer_list.labels, visitor.tokenizer_list.launch_errors])
    for add in (visitor.tokenizer_list.add_typed, lambda name: opened(visitor, name)):
        with pytest.raises(ValueError, match=r"a guest|cannot name a server"):
            add(address)
    assert requests == []


@pytest.mark.parametrize("is_launched", [False, True])
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("way", ["link", "file"])
def test_a_link_or_a_workspace_causes_no_request(way, is_named, is_launched, server):
    address, requests = server
    visitor = Visitor([address] * is_launched, Role.OWNER)
    names = [address, "demo:bpe"] * is_named
    stored = Workspace("regressions", tokenizers=names, compared=names, text="somebody's text")
    if way == "link":
        show = sharing.follow_link(visitor, stored.page, urlencode(stored.to_params(), doseq=True))
    else:
        show = sharing.open_file(visitor, stored.to_file().encode(), "a.json")
    before = actions.choose_tokenizers(State(), [address, "demo:pa"][not is_launched :])
    state = show(actions.compare(before, address, "demo:pa") if is_launched else before)
    assert address not in [*state.tokenizers, *state.compared]
    if is_named:
        with pytest.raises(ValueError, match="cannot name a server"):
            opened(visitor, state.tokenizers[0])
    assert requests == []
