"""A paragraph for a paper's methods, written from the job that made the results."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from topotrace.batch.citations import PAPERS
from topotrace.batch.findings import Findings
from topotrace.batch.report_notes import without_folders
from topotrace.jobs.groups import Group, Groups, describe_job
from topotrace.metrics.comparison import Comparison
from topotrace.metrics.intensities import STAINS
from topotrace.parameters import Recipe
from topotrace.words import counted, group_title

# These steps have no bearing on the numbers, or the job's own sentences tell of them.
_OTHER_STEPS = {"cut", "topology", "train", "export", "figure", "experiment"}
_OTHER_STEPS |= {"classes", "expand", "stack", "masks"}
_OTHER_SETTINGS = {
    "channels",
    "channel_names",
    "within",
    "without",
    "region_source",
    "region_files",
}
_GRAPH_CUTS = (
    "Their pieces and holes were constrained by graph cuts (Chen et al. 2011; "
    "Boykov and Kolmogorov 2004)."
)


class Methods(NamedTuple):
    paragraph: str
    references: list[str]


def write_methods(findings: Findings, comparison: Comparison | None) -> Methods:
    """Describe what was done, with the versions, the changed settings and the papers."""
    versions = " or ".join(findings.versions)
    sentences = [f"We analysed {counted(len(findings.images), 'image')} with {versions}."]
    for lines, groups in findings.groups.items():
        if len(findings.groups) > 1:
            sentences.append(f"The following holds for {counted(findings.jobs[lines], 'image')}.")
        sentences += _job_sentences(groups)
    sentences += _measuring_sentences({quantity.column for quantity in findings.histograms})
    if corrected := sum(image.corrected for image in findings.images):
        sentences.append(f"We corrected the outlines of {counted(corrected, 'image')} by hand.")
    if comparison:
        unit, sizes = comparison.replicate[-1], comparison.sizes()
        span = f"{min(sizes)} to {max(sizes)}" if len(set(sizes)) > 1 else sizes[0]
        sentences.append(
            f"Objects were averaged within each {unit}, and the {unit} was the replicate (n = "
            f"{span} for each {' and '.join(comparison.by)}). We give the replicates' mean and SD."
        )
    paragraph = without_folders(" ".join(sentences))
    return Methods(paragraph, [PAPERS[name] for name in sorted(PAPERS) if name in paragraph])


def _job_sentences(groups: Groups) -> Iterator[str]:
    for (name, group), line in zip(groups.items(), describe_job(groups), strict=False):
        noun = group_title(name)
        how, *clauses = line.removeprefix(f"{noun}: ").split("; ")
        subject = f"The group {noun} held" if group.holds_regions else f"The {noun} were"
        how = how.replace("by the shipped network", "with no training on our images")
        yield f"{subject} {how}."
        if group.recipe.masks.repair_masks:
            yield _GRAPH_CUTS
        if group.is_outlined:
            yield from _outlining_sentences(group)
        if clauses:
            rules = "; ".join(clause.removeprefix("with ") for clause in clauses)
            yield f"We applied the following to them: {rules}."
        if group.model:  # a record has the model's digest in its place
            yield f"Their model has the digest {str(group.model)[:12]}."
        if changed := _changed_settings(group.recipe):
            yield f"Their settings were the defaults, except for {', '.join(changed)}."
    if shared := describe_job(groups)[len(groups) :]:
        yield f"For all images we set the following: {'; '.join(shared)}."


def _outlining_sentences(group: Group) -> Iterator[str]:
    recipe = group.recipe
    if group.model:
        source = "the trained model's maps"
    elif recipe.propose.uses_network:
        source = "the maps of TopoTrace's own U-Net (Ronneberger et al. 2015)"
    else:
        source = "the pixels"
    words = f"Candidates came from a topological hierarchy (Paris and Durand 2007) of {source}"
    if not recipe.refine.skip_refine:
        words += (
            ", and were refined by Bayesian active contours (Joshi and Srivastava 2009; "
            "Luo and Strait 2019)"
        )
    yield f"{words}."
    if recipe.choose.components is not None or recipe.choose.holes is not None:
        yield _GRAPH_CUTS


def _changed_settings(recipe: Recipe) -> list[str]:
    steps = recipe.model_dump(exclude=_OTHER_STEPS, exclude_defaults=True)
    return [
        f"{name} = {value}"
        for settings in steps.values()
        for name, value in settings.items()
        if name not in _OTHER_SETTINGS
    ]


def _measuring_sentences(columns: Collection[str]) -> Iterator[str]:
    if "mean_speed" in columns:
        yield "Objects were tracked by a method after Bragantini et al. 2024."
    if all(f"mean_{stain}" in columns for stain in STAINS):
        yield "Haematoxylin and DAB were parted by deconvolution (Ruifrok and Johnston 2001)."
