"""Edit a tokenizer for a visitor, into a temporary folder that lives as long as its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokviz.analysis.lint.finding import Finding
from tokviz.building.editing.editing import edit, open_edited
from tokviz.building.editing.request import Request
from tokviz.building.editing.result import Edit
from tokviz.building.source_files import SourceFiles
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime.files import behind
from tokviz.runtime.scratch import Scratch, folder_name
from tokviz.ui.state.uploads import Files, zipped


@dataclass(frozen=True)
class Preview:
    """An edited tokenizer. The folder's other files are read only for a download."""

    result: Edit
    source: TokenizerHandle
    edited: TokenizerHandle
    folder: Path
    _scratch: Scratch

    @classmethod
    def of(
        cls, source: TokenizerHandle, request: Request, findings: Sequence[Finding]
    ) -> "Preview":
        """Make the edit. `findings` are those of the source."""
        scratch = Scratch()
        folder = scratch.path / f"{folder_name(source.name)}-edited"
        result = edit(source, request, folder, findings=findings, with_description=False)
        edited = open_edited(source, request, folder, result.new, result.file)
        return cls(result, source, edited, folder, scratch)

    def files(self) -> Files:
        """Return the tokenizer's own files, under the folder's name."""
        paths = map(Path, self.result.written)
        return {p.relative_to(self.folder.parent).as_posix(): p.read_bytes() for p in paths}

    def zipped(self, with_description: bool) -> bytes:
        """Return the folder as a ZIP file, on request with the model's description."""
        source, top = SourceFiles.of(self.source), f"{self.folder.name}/"
        others = {top + name: source.read(name) for name in source.others if with_description}
        return zipped(
            {**self.files(), **others},
            lambda path: behind(source.mode, source.mode_of(path.removeprefix(top))),
        )
