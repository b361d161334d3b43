"""Edit a tokenizer for a visitor, into a temporary folder that lives as long as its result."""

import io
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tokviz.analysis.lint.finding import Finding
from tokviz.building.draft import SourceFiles
from tokviz.building.editing.editing import edit, still_assumed
from tokviz.building.editing.request import Request
from tokviz.building.editing.result import Edit
from tokviz.building.written import name_for
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime import limits
from tokviz.runtime.files import confined, read_file
from tokviz.runtime.scratch import folder_name
from tokviz.ui.state.uploads import Files


@dataclass(frozen=True)
class Preview:
    """An edited tokenizer. The folder's other files are read only for a download."""

    result: Edit
    source: TokenizerHandle
    edited: TokenizerHandle
    folder: Path
    _scratch: "tempfile.TemporaryDirectory[str]"

    @classmethod
    def of(
        cls, source: TokenizerHandle, request: Request, findings: Sequence[Finding]
    ) -> "Preview":
        """Make the edit. `findings` are those of the source."""
        scratch = tempfile.TemporaryDirectory(prefix="tokviz-")
        folder = Path(scratch.name).resolve() / f"{folder_name(source.name)}-edited"
        result = edit(source, request, folder, findings=findings, copies_others=False)
        assume, roots = still_assumed(source, request), source.spec.roots and (folder,)
        spec = TokenizerSpec(folder / result.file, assume=assume, roots=roots)
        edited = replace(open_isolated(spec), name=name_for(source, folder, "edited"))
        return cls(result, source, edited, folder, scratch)

    def files(self) -> Files:
        """Return the tokenizer's own files, under the folder's name."""
        paths = map(Path, self.result.written)
        return {p.relative_to(self.folder.parent).as_posix(): p.read_bytes() for p in paths}

    def zipped(self, with_others: bool) -> bytes:
        """Return the folder as a ZIP file, on request with the source's other files."""
        data, source, size = io.BytesIO(), SourceFiles.of(self.source), 0
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in self.files().items():
                archive.writestr(path, content)
            for name in source.others if with_others else ():
                with confined(self.source.spec.roots):
                    content = read_file(source.folder / name, limits.UPLOAD_BYTES)
                limits.check_size("The folder", size := size + len(content), limits.UPLOAD_BYTES)
                archive.writestr(f"{self.folder.name}/{name}", content)
        return data.getvalue()
