"""A folder's own file can be opened beside it, however the folder was named."""

import json
import shutil

import pytest
from tokenizers import Tokenizer

from tests.app_state import opened
from tests.folders import chat_model, write
from tokviz.ui.state.roles import Role
from tokviz.ui.state.tokenizer_list import file_name
from tokviz.ui.state.visitor import Visitor

FILES = chat_model(extra_special_tokens=["<tool>"])


@pytest.mark.parametrize("role", [Role.OWNER, Role.GUEST])
@pytest.mark.parametrize("way", ["folder", "zip", "upload"])
def test_the_file_gives_its_librarys_ids(way, role, tmp_path):
    folder = write(tmp_path / "model", FILES)
    name = shutil.make_archive(str(folder), "zip", folder) if way == "zip" else str(folder)
    visitor = Visitor([name], role)
    if way == "upload":
        name = visitor.add_upload({f"model/{f.name}": f.read_bytes() for f in folder.iterdir()})
    whole = opened(visitor, name)
    file = opened(visitor, file_name(name, whole))
    native = Tokenizer.from_str(json.dumps(FILES["tokenizer.json"])).encode("<tool>").ids
    assert file.backend.encode("<tool>", True).tolist() == native
    assert len(whole.backend.encode("<tool>", True)) == 1 < len(native)
    assert file_name(file_name(name, whole), file) == file_name(name, whole)


def test_no_other_file_of_the_folder_is_opened_for_a_guest(tmp_path):
    folder = write(tmp_path / "model", FILES)
    with pytest.raises(ValueError, match="a guest"):
        opened(Visitor([str(folder)], Role.GUEST), f"{folder}/tokenizer_config.json")
