"""Edit a tokenizer for a visitor, into a temporary folder that lives as long as its result."""

import io
import stat
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tokviz.analysis.lint.finding import Finding
from tokviz.building.editing.editing import edit, still_assumed
from tokviz.building.editing.request import Request
from tokviz.building.editing.result import Edit
from tokviz.building.source_files import SourceFiles
from tokviz.building.written import name_for
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.files import behind
from tokviz.runtime.scratch import Scratch, folder_name
from tokviz.ui.state.uploads import Files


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
        assume, roots = still_assumed(source, request), source.spec.roots and (folder,)
        spec = TokenizerSpec(folder / result.file, assume=assume, roots=roots)
        edited = replace(open_isolated(spec), name=name_for(source, folder, "edited"))
        return cls(result, source, edited, folder, scratch)

    def files(self) -> Files:
        """Return the tokenizer's own files, under the folder's name."""
        paths = map(Path, self.result.written)
        return {p.relative_to(self.folder.parent).as_posix(): p.read_bytes() for p in paths}

    def zipped(self, with_description: bool) -> bytes:
        """Return the folder as a ZIP file, on request with the model's description."""
        data, source = io.BytesIO(), SourceFiles.of(self.source)
        files = {path.partition("/")[2]: content for path, content in self.files().items()}
        files |= {name: source.read(name) for name in source.others if with_description}
        with zipfile.ZipFile(data, "w") as archive:
            for name, content in files.items():
                entry = zipfile.ZipInfo(f"{self.folder.name}/{name}", time.localtime()[:6])
                entry.external_attr = (
                    stat.S_IFREG | behind(source.mode, source.mode_of(name))
                ) << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return data.getvalue()
