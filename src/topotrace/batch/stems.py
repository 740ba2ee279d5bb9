"""Which result belongs to which input. A result has its image's name, and no two share a file."""

import hashlib
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from topotrace.batch.inputs import Input, InputImage
from topotrace.batch.records import Record
from topotrace.batch.results import Results
from topotrace.errors import FileError
from topotrace.io.exports import export_paths
from topotrace.io.file_types import FILE_TYPES
from topotrace.parameters import Recipe

logger = logging.getLogger(__name__)

_MAX_PREFIX = 40  # letters kept of a stem that gives way, so that its new one is never too long
_MAX_FOLDERS = 80  # letters kept of the folders that tell images of one name apart


def is_unchanged(record: Record, image: Input) -> bool:
    """Tell whether a result was made from these very contents."""
    if (known := record.identity) is None:
        return False
    return image.matches(known) or (record.corrected and image.matches_own_file(known))


def assign_stems(
    results: Results, images: Sequence[InputImage], groups: Iterable[str | None]
) -> dict[InputImage, str]:
    """Give each input a stem, and rename the results that have other names than their images."""
    records = results.records()
    present = _recognise(results, records, images)
    # The stem "a.cells" would share a label image with the cells of "a".
    labels = export_paths(Path("_"), Recipe().with_options(labels=True), groups)
    ending = FILE_TYPES["labels"].ending
    suffixes = {x.name[1 : -len(ending)] for x in labels if x.name.endswith(ending)} - {""}
    uses = Counter(_plain(image).casefold() for image in images)
    barred = {(x + suffix).casefold() for x in (*uses, *records) for suffix in suffixes}

    stems = {
        image: stem
        for image, stem in present.items()
        if _is_named_after(stem, image) and stem.casefold() not in barred
    }
    # A result gives way if its image's place now holds an image that has a result of its own.
    places = {image.path.resolve() for image in present}
    others = set(records) - set(present.values())
    displaced = {stem for stem in others if results.source(records[stem]) in places}
    taken = barred | {stem.casefold() for stem in (*stems.values(), *(others - displaced))}
    for image in images:
        if image not in stems:
            names = _names(image, uses[_plain(image).casefold()] == 1)
            stems[image] = next(name for name in names if name.casefold() not in taken)
            taken.add(stems[image].casefold())

    moves = {stem: stems[image] for image, stem in present.items() if stem != stems[image]}
    ended = _rename(results, moves, displaced, taken)
    stems |= {image: ended[stem] for image, stem in present.items() if stem in ended}
    return {image: stems[image] for image in images}


def _plain(image: InputImage) -> str:
    return (image.name or image.path.stem) + image.ending


def _flat(image: InputImage) -> str:
    return (image.name or image.path.name.replace(".", "_")) + image.ending


def _with_folders(image: InputImage) -> str:
    """Put the folders that are among an image's columns before its name, or else its own folder."""
    path, flat = image.path.resolve(), _flat(image)
    values = {part for value in image.columns.values() for part in value.split("/")}
    folders = "_".join(part for part in path.parts[1:-1] if part in values and part != flat)
    return f"{folders[-_MAX_FOLDERS:] or path.parent.name}_{flat}"


def _names(image: InputImage, is_unique: bool) -> Iterator[str]:
    """Yield the stems that an image may have, the plainest first."""
    path, flat = image.path.resolve(), _flat(image)
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    yield from [_plain(image)] if is_unique else []
    yield from (_with_folders(image), f"{flat}_{digest}")
    yield from (f"{flat}_{digest}_{number}" for number in count(2))


def _is_named_after(stem: str, image: InputImage) -> bool:
    """Tell whether a stem is one of an image's `_names`, in whichever folder it once lay."""
    flat = _flat(image)
    is_plain = stem in (_plain(image), image.name or image.path.stem)
    if image.columns or image.name:  # its folder says what it shows, so an earlier one misleads
        has_digest = re.fullmatch(rf"{re.escape(flat)}_[0-9a-f]{{8}}(_\d+)?", stem) is not None
        return is_plain or has_digest or stem == _with_folders(image)
    return is_plain or stem.endswith(f"_{flat}") or stem.startswith(f"{flat}_")


def _rename(
    results: Results, moves: dict[str, str], displaced: Collection[str], wanted: set[str]
) -> dict[str, str]:
    """Rename results, even in a ring, and return the stem that each of them has in the end."""
    ended = {stem: stem for stem in moves}
    used = wanted | {stem.casefold() for stem in results.stems()}
    for stem in (*moves, *displaced):
        if stem.casefold() in wanted:
            start = stem[:_MAX_PREFIX]
            names = (f"{start}_earlier{number if number > 1 else ''}" for number in count(1))
            aside = next(name for name in names if name.casefold() not in used)
            used.add(aside.casefold())
            results.rename(stem, aside)
            ended[stem] = aside
    for stem, new in moves.items():
        with suppress(FileError):  # somebody's file is in the way; the run tells the old name
            results.rename(ended[stem], new)
            logger.info("The result %s is renamed %s.", stem, new)
            ended[stem] = new
    return ended


def _recognise(
    results: Results, records: dict[str, Record], images: Sequence[InputImage]
) -> dict[InputImage, str]:
    """Pair inputs with the results that they already have, on the surest evidence first."""
    free = dict(records)
    sources = {stem: results.source(record) for stem, record in free.items()}
    by_path, by_name, by_sample = defaultdict(list), defaultdict(list), defaultdict(list)
    for stem, record in free.items():
        by_path[sources[stem]].append(stem)
        by_name[sources[stem].name].append(stem)
        if record.identity:
            by_sample[record.identity.sample].append(stem)
    stems: dict[InputImage, str] = {}

    def pair(
        offers: Callable[[InputImage], list[str]], fits: Callable[[str, InputImage], bool]
    ) -> None:
        for image in (image for image in images if image not in stems):
            with suppress(FileError):  # an unreadable input is reported when its turn comes
                for stem in offers(image):
                    if stem in free and image.is_series(free[stem].series) and fits(stem, image):
                        stems[image] = stem
                        del free[stem]
                        break

    def unchanged(stem: str, image: InputImage) -> bool:
        return is_unchanged(free[stem], image.file)

    pair(lambda image: by_path[image.path.resolve()], unchanged)
    pair(lambda image: by_name[image.path.resolve().name], unchanged)
    if free:  # the file itself may have been renamed, or copied under another name
        pair(lambda image: by_sample[image.file.sample], unchanged)
    pair(lambda image: by_path[image.path.resolve()], lambda stem, image: True)
    return stems
