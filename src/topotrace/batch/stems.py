"""Which result belongs to which input. An image keeps its stem, and no two ever share one."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from topotrace.batch import format_1
from topotrace.batch.inputs import Input, InputImage
from topotrace.batch.records import Record
from topotrace.batch.results import Results
from topotrace.errors import FileError


def is_unchanged(results: Results, stem: str, record: Record, image: Input) -> bool:
    """Tell whether a result was made from these very contents."""
    if record.identity:
        return image.matches(record.identity)
    if record.corrected:
        in_place = results.source(record) == image.path.resolve()
        return in_place or format_1.has_intensities(results.record_path(stem), record, image)
    return format_1.has_fingerprint(record, image)


def assign_stems(results: Results, images: Sequence[InputImage]) -> dict[InputImage, str]:
    """Give each input the stem of the result that it has, or else a free one."""
    stems = _recognise(results, images)
    taken = {stem.casefold() for stem in results.stems()}
    uses = Counter((image.path.stem + image.ending).casefold() for image in images)
    for image in images:
        if image not in stems:
            path, plain = image.path.resolve(), image.path.stem + image.ending
            flat = image.path.name.replace(".", "_") + image.ending
            digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
            names = [plain] if uses[plain.casefold()] == 1 else []
            names += [f"{path.parent.name}_{flat}", f"{flat}_{digest}"]
            names += [f"{flat}_{digest}_{len(taken)}"]
            stems[image] = next(name for name in names if name.casefold() not in taken)
            taken.add(stems[image].casefold())
    return {image: stems[image] for image in images}


def _recognise(results: Results, images: Sequence[InputImage]) -> dict[InputImage, str]:
    """Pair inputs with the results that they already have, on the surest evidence first."""
    free = {stem: record for stem in results.stems() if (record := results.record(stem))}
    sources = {stem: results.source(record) for stem, record in free.items()}
    by_path, by_name, absent_by_sample = defaultdict(list), defaultdict(list), defaultdict(list)
    for stem, record in free.items():
        by_path[sources[stem]].append(stem)
        by_name[sources[stem].name].append(stem)
        if record.identity and not sources[stem].exists():
            absent_by_sample[record.identity.sample].append(stem)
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
        return is_unchanged(results, stem, free[stem], image.file)

    def moved(stem: str, image: InputImage) -> bool:
        if free[stem].identity:
            return unchanged(stem, image)
        # Format 1 gives weaker evidence, so it counts only once the old path is empty.
        return not sources[stem].exists() and (
            unchanged(stem, image)
            or format_1.has_intensities(results.record_path(stem), free[stem], image.file)
        )

    pair(lambda image: by_path[image.path.resolve()], unchanged)
    pair(lambda image: by_name[image.path.resolve().name], moved)
    if absent_by_sample:  # the file itself may have been renamed
        pair(lambda image: absent_by_sample[image.file.sample], unchanged)
    pair(lambda image: by_path[image.path.resolve()], lambda stem, image: True)
    return stems
