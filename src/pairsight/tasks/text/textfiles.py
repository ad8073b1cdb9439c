"""The .txt files of a folder or a zip."""

import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pairsight.data.images import has_image_suffix, is_clutter, walk_images
from pairsight.data.lists.paths import composed
from pairsight.errors import UserError, reading

MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class TextFile:
    path: str
    """For a member of a zip, `ZIP/MEMBER`."""
    packed: bytes | None = None

    @property
    def key(self) -> str:
        return name_key(self.path[: -len(".txt")])

    def read(self) -> bytes:
        """Raises UserError with a short cause."""
        content = self.packed
        if content is None:
            try:
                with open(self.path, "rb") as stream:
                    content = stream.read(MAX_BYTES + 1)
            except FileNotFoundError:
                raise UserError("no such file") from None
            except OSError as error:
                raise UserError(str(error.strerror).lower()) from None
        if len(content) > MAX_BYTES:
            raise UserError(f"more than the limit of {MAX_BYTES >> 20} MB: check the file")
        return content


def image_name(path: str) -> str:
    """`img_1` for `images/img_1.jpg`."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] if has_image_suffix(name) else name


def name_key(path: str) -> str:
    """What pairs files by name, whatever their folder, case and image suffix."""
    return composed(image_name(path)).lower()


def _is_text(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    hidden = any(is_clutter(part) for part in path.parts if part != "..")
    return path.suffix.lower() == ".txt" and not hidden


def _members(path: str) -> list[TextFile]:
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            files = []
            for name in sorted(filter(_is_text, archive.namelist())):
                with archive.open(name) as stream:
                    files.append(TextFile(f"{path}/{name}", stream.read(MAX_BYTES + 1)))
            return files
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise UserError(
            f"{path} is neither a folder nor a readable zip ({error}). Give a folder of .txt files."
        ) from None


def text_files(source: str | Path) -> tuple[list[TextFile], list[Path]]:
    """The .txt files at any depth, and the zip or the folders that were listed."""
    path = os.path.normpath(os.path.expanduser(source))
    if os.path.isdir(path):
        folders = walk_images(path)[1]
        found = [folder / name for folder in folders for name in sorted(os.listdir(folder))]
        return [TextFile(str(file)) for file in found if _is_text(file.name)], folders
    if path.lower().endswith(".txt"):
        return [TextFile(path)], []
    return _members(path), [Path(path)]
