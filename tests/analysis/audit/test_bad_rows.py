"""A row that is too large, too deep or too slow is one finding, and the scan goes on."""

import json
import time
from functools import partial

import pytest

import tokviz
from tests import folders
from tests.analysis.audit.data import DOCUMENTS, NAME, exchange, faults, json_lines
from tokviz.analysis.audit.id_table import id_table
from tokviz.analysis.chat.template import sandboxed
from tokviz.corpus import lines
from tokviz.runtime import limits, workers

TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
FOREVER = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


def nested(depth):
    return "[" * depth + '"]"' + "]" * depth


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv"])
@pytest.mark.slow
def test_a_row_of_five_million_ids(suffix, tmp_path):
    sound, huge = json.dumps(DOCUMENTS[0]), "[" + "1234, " * 5_000_000 + "2]"
    rows = [f'{{"input_ids": {ids}}}' for ids in (sound, huge, sound, "[99999]")]
    text = {
        "jsonl": "\n".join(rows),
        "json": "[\n" + ",\n".join(rows) + "]",
        "csv": "input_ids\n" + "".join(f'"{row[14:-1]}"\n' for row in rows),
    }
    (file := tmp_path / f"a.{suffix}").write_text(text[suffix])
    result = tokviz.audit(NAME, file)
    assert (result.rows, faults(result)["bad-row"]) == (4, [2])
    assert faults(result)["id-out-of-range"] == [4]
    assert "row 2, it is larger than the limit of 20 MB" in result.findings[0].message


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH + 1, 600, 100_000])
@pytest.mark.parametrize("is_array", [False, True])
def test_a_deep_row(depth, is_array, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "CHARACTERS", 1001)
    sound = json.dumps({"messages": exchange(0)})
    rows = [sound, f'{sound[:-1]}, "a\\\\": "\\"[", "tools": {nested(depth)}}}', sound]
    (file := tmp_path / "a.json").write_text(f"[{','.join(rows)}]" if is_array else "\n".join(rows))
    result = tokviz.audit(NAME, file)
    assert (result.rows, faults(result)) == (3, {"bad-row": [2]})
    assert "more than 100 levels" in result.findings[0].message


def test_deep_json_is_refused_everywhere_and_the_limit_itself_works(tmp_path, run):
    def model(name, depth):
        return folders.write(tmp_path / name, folders.chat_model(a=json.loads(nested(depth))))

    for depth, status in ((limits.JSON_DEPTH - 2, 0), (600, 2)):
        chat = tmp_path / "chat.json"
        chat.write_text(f'[{{"role": "user", "content": "a", "b": {nested(depth)}}}]')
        assert run("chat", NAME, "--messages", chat)[0] == status
    chat.write_text(json.dumps(exchange(0)))
    assert "100 levels" in run("chat", NAME, "--messages", chat, "--set", f"a={nested(600)}")[1]
    with pytest.raises(ValueError, match="100 levels"):
        tokviz.chat(NAME, messages=exchange(0), a=json.loads(nested(600)))
    at_limit, deep = model("limit", limits.JSON_DEPTH - 1), model("deep", 600)
    assert len(run("diff", model("flat", 1), at_limit, "--json")[1]["changes"]) == 1
    assert run("snapshot", at_limit, "--out", tmp_path / "snapshot")[0] == 0
    assert run("check", at_limit, tmp_path / "snapshot")[0] == 0
    for other in (at_limit, model("deeper", 601)):
        status, message = run("diff", other, deep)
        assert (status, "100 levels" in message) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trap", "cause"),
    [(FOREVER, "did not finish in time"), ("{{ 'a' * (loop.index * 2000000000) }}", "memory")],
)
def test_a_conversation_that_ends_the_templates_worker(trap, cause, tmp_path, run, monkeypatch):
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "3")
    condition = "{% for m in messages if m.content == 'trap' %}" + trap + "{% endfor %}"
    model = folders.write(tmp_path / "m", folders.chat_model(chat_template=condition + TURNS))
    chats = [{"messages": exchange(number)} for number in range(30)]
    chats[17]["messages"][0]["content"], chats[29] = "trap", {"messages": 5}
    # Workers that earlier tests started would have the usual time limit, which is far longer.
    monkeypatch.setattr("tokviz.loading.isolation.SLOW", workers.Pool(2))
    status, result = run("audit", model, json_lines(tmp_path / "a.jsonl", chats), "--json")
    found = {finding["code"]: finding for finding in result["findings"]}
    assert (status, result["rows"], result["documents"]) == (1, 30, 28)
    assert [found[code]["rows"][0]["row"] for code in ("template-fails", "bad-row")] == [18, 30]
    assert cause in found["template-fails"]["message"]


def test_a_text_that_the_tokenizer_fails_on(tmp_path, run):
    pattern = {"Regex": "(?:a|aa)+[bd]"}
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    content = {"model": {"type": "BPE", "vocab": {"a": 0, "!": 1}, "merges": []}}
    model = folders.write(tmp_path / "m", {"tokenizer.json": content | {"pre_tokenizer": split}})
    (file := tmp_path / "a.txt").write_text("a\n" * 50 + "a" * 60 + "!\n" + "a\n" * 9)
    status, result = run("audit", model, file, "--json")
    (finding,) = result["findings"]
    assert (status, result["documents"], finding["rows"][0]["row"]) == (1, 59, 51)
    assert "retry-limit" in finding["message"]


def test_waiting_does_not_count_against_a_template(monkeypatch, short_time_limit):
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "1")  # A template gets a quarter of that.
    assert sandboxed(partial(time.sleep, 0.6)) is None


@pytest.mark.parametrize("ending", [" ", "\n"])
def test_the_text_that_is_encoded_grows_with_the_chat_and_no_faster(ending, tmp_path, monkeypatch):
    """The template's markers are no tokens, so nothing in the ids says where a turn starts."""
    template = "{% for m in messages %}[{{ m.role }}]:" + ending + "{{ m.content }}\n{% endfor %}"
    template += "{% if add_generation_prompt %}[assistant]:" + ending + "{% endif %}"
    model = tokviz.load(folders.write(tmp_path / "m", folders.chat_model(chat_template=template)))
    view = id_table(model._handle, None).view
    encode, sizes = view.encode, []
    monkeypatch.setattr(view, "encode", lambda t, **o: sizes.append(len(t)) or encode(t, **o))

    def audited(turns):
        sizes.clear()
        asked, answer = exchange(0)[0], {"role": "assistant", "content": "the end"}
        chat = {"messages": [asked, answer] * turns}
        result = tokviz.audit(model, json_lines(tmp_path / "a.jsonl", [chat]), row=1)
        return sum(sizes), len(result.row.sequences[0].faults.get("boundary-merge", []))

    (short, merged), (long, more_merged) = audited(20), audited(200)
    assert long < 12 * short
    assert (merged, more_merged) == ((20, 200) if ending == " " else (0, 0))
