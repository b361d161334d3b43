"""Find a text that shows a changed config key, by ablation on the tokenizer that the model gets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from tokviz.analysis.diff.changes.change import Change, ConfigChange
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.folder.settings import CLASS_KEYS, TOKEN_LISTS, config_changes
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.probes.plan import probe_batches
from tokviz.analysis.diff.shrinking import shrink, simplest_first
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
    MISTRAL_FIX,
    MODEL_CONFIG,
    NUMBERED_TOKENS,
    ROLE_MAP,
    ConfigFiles,
)


@dataclass(frozen=True, eq=False)
class FolderPair:
    """The old and the new model folder, and the config keys that changed."""

    old: ModelFolder
    new: ModelFolder
    ids_only: bool

    @cached_property
    def changes(self) -> list[ConfigChange]:
        return config_changes(self.old, self.new)

    def find_witness(self, change: ConfigChange, texts: list[str] | None = None) -> str | None:
        """Return a minimal text that shows the change, made from probes or else from `texts`."""
        for pair in self._ablations[change]:
            for batch, decodes in _batches(pair) if texts is None else [(texts, True)]:
                if found := self._showing(pair, batch, decodes):
                    return shrink(simplest_first(found)[0], partial(self._shows, pair))
        return None

    def token_changes(self, change: ConfigChange, texts: list[str]) -> dict[str, int]:
        """Return the texts that show the change, each with the tokens that it gains by it."""
        for pair in self._ablations[change]:
            if found := self._showing(pair, texts):
                old, new = (side.encode(found, Aspect.FINAL_IDS) for side in (pair.old, pair.new))
                return dict(zip(found, (new.lengths - old.lengths).tolist(), strict=True))
        return {}

    def changes_by(self, keys: Iterable[ConfigChange]) -> list[Change]:
        """List what these keys alone change about the old tokenizer's steps and tokens."""
        config_files, after = self.old.config_files, self.new.config_files
        if not (config_files and after and self.old.can_run):
            return []
        for change in keys:
            config_files = _with_key(config_files, after, change)
        origins = self.old.handle.origin, self.new.handle.origin
        views = self.old.views_with(config_files)
        return [c for view in views for c in TokenizerPair.of(self.old.view, view, origins).changes]

    def _shows(self, ablation: TokenizerPair, text: str) -> bool:
        return bool(self._showing(ablation, [text]))

    def _showing(
        self, ablation: TokenizerPair, texts: list[str], decodes: bool = True
    ) -> list[str]:
        """Return the texts that the key changes, and on which the two models really differ."""
        changed = ablation.with_other_results(texts, decodes)
        return self._views.with_other_results(changed, decodes) if changed else []

    @cached_property
    def _views(self) -> TokenizerPair:
        origins = self.old.handle.origin, self.new.handle.origin
        return TokenizerPair.of(self.old.view, self.new.view, origins, self.ids_only)

    @cached_property
    def _ablations(self) -> dict[ConfigChange, list[TokenizerPair]]:
        return {change: list(self._with_and_without(change)) for change in self.changes}

    def _with_and_without(self, change: ConfigChange) -> Iterator[TokenizerPair]:
        """Yield the old tokenizer without and with the key: alone, then among all the new keys."""
        before, after = self.old.config_files, self.new.config_files
        concerns_texts = change.file in (CONFIG, ROLE_MAP, ADDED) or change.key in CLASS_KEYS
        if before is None or after is None or not self.old.can_run or not concerns_texts:
            return
        contexts = [(before, _with_key(before, after, change))]
        if len(self.changes) > 1:
            contexts.append((_with_key(after, before, change), after))
        for alternatives in contexts:
            views = list(self.old.views_with(*alternatives))
            if len(views) == len(alternatives) and views[0] is not views[1]:
                origin = self.old.handle.origin
                pair = TokenizerPair.of(views[0], views[1], (origin, origin), self.ids_only)
                if not pair.identical:
                    yield pair


def _batches(pair: TokenizerPair) -> Iterable[tuple[list[str], bool]]:
    """Yield the probes, and whether to decode them too. The largest batches are only encoded."""
    for aspect in (Aspect.DECODED_TEXT, Aspect.PIECES):
        for batch in probe_batches(pair, aspect, ablation=None):
            yield list(dict.fromkeys(batch)), aspect is Aspect.DECODED_TEXT


def _with_key(base: ConfigFiles, source: ConfigFiles, change: ConfigChange) -> ConfigFiles:
    """Return the base files, with what the change names taken from the source files."""
    files: dict[str, dict[str, Any]] = {name: dict(keys) for name, keys in base.files.items()}

    def copy(file: str, key: str) -> None:
        files.setdefault(file, {}).pop(key, None)
        if key in source.file(file):
            files[file][key] = source.file(file)[key]

    if change.key in CLASS_KEYS:
        for file in (CONFIG, MODEL_CONFIG):
            for key in CLASS_KEYS:
                copy(file, key)
    elif change.key == MISTRAL_FIX and base.config.get(MISTRAL_FIX) == source.config.get(
        MISTRAL_FIX
    ):
        files.pop(MODEL_CONFIG, None)  # That file decides whether the key is followed.
        files |= {name: dict(keys) for name, keys in source.files.items() if name == MODEL_CONFIG}
    elif change.file == ADDED or change.key == NUMBERED_TOKENS:
        files[CONFIG] = dict(base.config)  # The list decides whether the other files are read.
        copy(CONFIG, NUMBERED_TOKENS)
        files[ADDED] = dict(source.file(ADDED))
    else:
        names = [change.key]
        if change.key in TOKEN_LISTS or change.key not in base.config | source.config:
            names = [name for name in TOKEN_LISTS if name != NUMBERED_TOKENS]
        for name in names:
            for keys in files.values():
                keys.pop(name, None)
            if setting := source.settings.get(name):
                is_read = NUMBERED_TOKENS not in base.config
                files.setdefault(setting.file if is_read else CONFIG, {})[name] = setting.value
    return ConfigFiles(files)
