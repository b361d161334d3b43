"""What `edit` and `convert` share: the place of the draft, and its comparison with the source."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokviz.analysis.diff.diffing import diff
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.building.destination import Destination
from tokviz.building.draft import Draft
from tokviz.building.source_files import SourceFiles
from tokviz.loading.handle import TokenizerHandle, file_view, open_spec
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import FILES
from tokviz.runtime.errors import TokvizError, file_error
from tokviz.runtime.scratch import Scratch


@dataclass(frozen=True)
class Written(Diff):
    """The diff of a tokenizer against what was written from it."""

    written: Sequence[str] = field(default=(), kw_only=True)
    """The paths of the files. A dry run has none."""

    def to_dict(self) -> dict[str, Any]:
        """Return the command's output with `--json`, without its version."""
        return super().to_dict() | {"written": list(self.written)}


@contextmanager
def drafting(source: TokenizerHandle, out: Path | None, overwrite: bool) -> Iterator[Draft]:
    """Yield a started draft for the directory `out`. It is deleted unless it is published."""
    if source.spec.is_engine or source.spec.transformers:
        raise TokvizError(f"{source.name} is a program, and has no files. Name a tokenizer's own.")
    files = SourceFiles.of(source)
    if out and (path := source.spec.path):
        target, places = out.expanduser().resolve(), (files.folder.resolve(), path.resolve())
        if target.is_relative_to(places[1]) or any(p.is_relative_to(target) for p in places):
            raise TokvizError(
                f"{out}: the source is never written to, and this would change it. Name a "
                f"directory outside {files.folder}."
            )
    try:
        destination = Destination(out, overwrite, files) if out else None
        with destination.scratch() if destination else Scratch() as scratch:
            draft = Draft(scratch / "draft", source, files, destination)
            try:
                draft.start()
                yield draft
            except TokvizError as error:
                raise TokvizError(error.notice.reworded(draft.as_source)) from error
    except OSError as error:
        raise file_error("A copy cannot be written", error) from error


def open_copy(
    source: TokenizerHandle, path: Path, name: str, assume: tuple[tuple[str, str], ...] = ()
) -> TokenizerHandle:
    """Open what was written from `source` under a name, in a worker if that was opened in one.

    The copy gives `AutoTokenizer`'s ids only if the source does, so that the two are comparable.
    """
    named, folder = source.spec.path, path if path.is_dir() else path.parent
    spec = TokenizerSpec(path, assume=assume, roots=source.spec.roots and (folder.resolve(),))
    handle = open_spec(spec) if source.is_open and named else open_isolated(spec, slow=True)
    # What is assumed of a rank file comes from the config that was written with it.
    is_stated = handle.info.format == "tiktoken"
    notices = [n for n in handle.info.notices if not (is_stated and n.code == "assumed")]
    handle = replace(handle, name=name, info=replace(handle.info, notices=notices))
    is_model_folder = named and any((named / file).is_file() for file in FILES)
    return handle if is_model_folder else file_view(handle)


def compare(draft: Draft, result: TokenizerHandle, allowances: Allowances | None = None) -> Diff:
    """Compare the source with the open draft, whose files are named as the result's."""

    def renamed(text: str) -> str:
        return text.replace(str(draft.folder), result.name)

    found = diff(draft.named, result, allowances=allowances)
    causes = [replace(c, new=c.new._replace(decoded=renamed(c.new.decoded))) for c in found.causes]
    notices = [notice.reworded(renamed) for notice in found.notices]
    # Other notices name the files that were left behind, or written anew.
    return replace(found, causes=causes, notices=notices, not_compared=())


def name_for(source: TokenizerHandle, out: Path | None, participle: str) -> str:
    """Return what to call the result: its directory's name, unless that is the source's too."""
    name = out.expanduser().resolve().name if out else source.name
    return f"{name} ({participle})" if name == source.name else name
