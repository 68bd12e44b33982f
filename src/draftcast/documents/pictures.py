"""Scans and photos."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from draftcast.documents.limits import MAX_PIXELS, WORKING_PIXELS
from draftcast.errors import InputError

# Pillow has others, some of which it hands to outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "AVIF")
_TOO_LARGE = f"It has more than the limit of {MAX_PIXELS:,} pixels. Shrink it."


def count_pages(path: Path) -> int:
    """Other formats' further frames are animations or previews."""
    with _opened(path) as image:
        return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def load(path: Path, page: int) -> Image.Image:
    """Upright, on white, and no larger than reading needs."""
    with _opened(path) as image:
        image.seek(page)
        if image.width * image.height > MAX_PIXELS:
            raise InputError(_TOO_LARGE)
        image.draft(None, _fitted(image.size))
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Converting would clip it to white.
        upright = upright.convert("I").point(lambda level: level / 256)
    if upright.has_transparency_data:
        white = Image.new("RGBA", upright.size, "white")
        upright = Image.alpha_composite(white, upright.convert("RGBA"))
    return upright.convert("RGB").resize(_fitted(upright.size))


def as_jpeg(picture: Image.Image, pixels: int) -> bytes:
    """Without the original's metadata, which may say where a photo was taken."""
    small = picture.resize(_fitted(picture.size, pixels))
    small.info.clear()
    small.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


def _fitted(size: tuple[int, int], pixels: int = WORKING_PIXELS) -> tuple[int, int]:
    scale = min(1.0, math.sqrt(pixels / math.prod(size)), 8000 / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except Image.DecompressionBombError:
        raise InputError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise InputError(
            "It is damaged, or of a kind that is not read. The kinds are: text in UTF-8, UTF-16 or "
            f"Windows-1252, HTML, PDF, docx, {', '.join(_FORMATS)}."
        ) from None
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, TypeError) as error:
        raise InputError(f"The picture is damaged: {error}.") from error
