"""Every setting, declared once. The forms, the command's options and recipes derive from these."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from topotrace.errors import TopoTraceError

Look = Literal["auto", "brighter", "darker", "haematoxylin", "DAB"]


def setting(
    default: Any,
    title: str,
    tip: str,
    *,
    slider: tuple[float, float] | None = None,
    unset: str = "auto",
    unit: str = "",
    **bounds: Any,
) -> Any:
    """Declare a field with its plain name, its tooltip, and the range of its slider.

    A slider whose range starts above zero is logarithmic. `unset` says what None means,
    and the window shows `unit` after the name.
    """
    extra: Any = {"slider": slider, "unset": unset, "unit": unit}
    return Field(default, title=title, description=tip, json_schema_extra=extra, **bounds)


class Settings(BaseModel):
    """Settings are immutable, and are checked when they are made."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Make the settings, or raise an error that names the wrong one and its value."""
        try:
            return cls(**values)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}={fault['input']!r}: {fault['msg']}"
                for fault in error.errors()
            )
            raise TopoTraceError("; ".join(faults)) from None

    def replace(self, **changes: Any) -> Self:
        """Return a checked copy with some settings changed."""
        return self.of(**{**self.model_dump(), **changes})


class ProposeSettings(Settings):
    """These settings govern how candidates are found."""

    look: Look = setting(
        "auto",
        "Objects are",
        "Brighter or darker than their surroundings, or stained with haematoxylin (blue) or DAB "
        "(brown). A model knows this from its examples.",
    )
    diameter: float | None = setting(
        None,
        "About this wide",
        "The width of a typical object, in pixels. Those of half or twice that are still found.",
        slider=(4, 2000),
        unit="px",
        ge=2,
        le=100_000,
    )
    interior: Literal["auto", "solid", "with holes"] = setting(
        "auto",
        "Inside",
        "Solid fills every hole. With holes keeps each gap that the surroundings show through. "
        "Automatic keeps only clear holes, such as a ring's.",
    )
    sigma_value: float | None = setting(
        None,
        "Contrast σ₁",
        "Differences smaller than this, in percent of the image's range, count as one shade. "
        "Lower finds fainter objects; higher ignores texture.",
        slider=(0.5, 30),
        unit="%",
        ge=0.1,
    )
    sigma_space: float | None = setting(
        None,
        "Size σ₂",
        "The scale of detail, in pixels. Lower finds smaller objects; higher is faster and "
        "ignores them.",
        slider=(1, 100),
        unit="px",
        ge=0.5,
        le=10_000,
    )
    threshold: float | None = setting(
        None,
        "Merging T",
        "Boundaries less persistent than this are dissolved. Higher leaves fewer, clearer "
        "candidates.",
        slider=(0.01, 100),
        ge=0,
    )
    smoothing: float | None = setting(
        None,
        "Pre-smoothing",
        "Blur applied first, in pixels. Higher hides noise and speckle; lower keeps thin parts.",
        slider=(0, 20),
        unit="px",
        ge=0,
        le=1000,
    )
    flat: bool = setting(
        False,
        "One level only",
        "Offer only the clusters at T, as the paper does, instead of all levels above it.",
    )
    paper_units: bool = setting(
        False,
        "Paper's units",
        "Measure σ₁ in unstretched CIE L* and skip the automatic pre-smoothing.",
    )


class RefineSettings(Settings):
    """These settings govern the active contours. The three λ weigh Luo and Strait's equation 1."""

    lambda_image: float = setting(
        1.0,
        "Image λ₁",
        "How hard the image pulls. Higher follows its detail more closely.",
        slider=(0, 3),
        ge=0,
    )
    lambda_smooth: float = setting(
        0.3,
        "Smoothness λ₂",
        "How hard the outline resists bending. Higher gives rounder outlines.",
        slider=(0, 3),
        ge=0,
    )
    lambda_prior: float | None = setting(
        None,
        "Shape prior λ₃",
        "How hard the trained shape pulls. Higher completes hidden parts more firmly. Automatic "
        "is 1 if the training shapes agree, and less if they do not.",
        slider=(0, 3),
        ge=0,
    )
    bandwidth: float | None = setting(
        None,
        "Density bandwidth",
        "Blur of the inside and outside densities, in percent of the image's range. Lower "
        "tells finer shades apart; higher puts the edge midway between the two means.",
        slider=(0.5, 50),
        unit="%",
        gt=0,
    )
    reach: float | None = setting(
        None,
        "Furthest move",
        "How many pixels a point may move. Automatic holds back only outlines that begin on a "
        "weak edge, which would leak through its gaps.",
        slider=(0.5, 200),
        unit="px",
        gt=0,
    )
    pooled: bool = setting(
        False,
        "Pool the densities",
        "One pair of densities for all regions instead of a pair each. Steadier where the "
        "objects look alike.",
    )
    per_contour: bool = setting(
        False,
        "Paper's densities",
        "Give each outline and each hole its own densities, from all that is inside and outside "
        "it at the start, as the paper does. Rings then come out too thick.",
    )
    tolerance: float = setting(
        0.01,
        "Tolerance",
        "An outline has settled when it moves less than this share of its point spacing in a "
        "step. Higher stops sooner.",
        slider=(0.0005, 0.2),
        ge=0,
    )
    max_steps: int = setting(
        300,
        "Step limit",
        "Refinement stops after this many steps. Higher travels further.",
        slider=(4, 5000),
        ge=0,
    )


class ChoiceSettings(Settings):
    """These settings decide which candidates are kept, and with how many pieces and holes."""

    count: int | None = setting(
        None,
        "Objects",
        "Keep this many of the best candidates. Automatic keeps all that stand out.",
        slider=(1, 2000),
        ge=1,
    )
    learnt_count: bool = setting(
        True,
        "As many as in the examples",
        "If each of a model's examples had the same few objects, find that many in every image.",
    )
    components: int | None = setting(
        None,
        "Pieces",
        "The most pieces that an object may have; near ones are joined. Automatic is as many as "
        "in a model's examples, or else one.",
        slider=(1, 20),
        ge=1,
    )
    holes: int | None = setting(
        None,
        "Holes",
        "The most holes that an object may have. Automatic is as many as in a model's examples, "
        "or else any number.",
        slider=(0, 20),
        ge=0,
    )
    exact: bool = setting(
        False,
        "Exactly so many",
        "Make the pieces and holes exact, not upper bounds, except where the frame cuts an object.",
    )
    like: Literal["score", "circle", "trained mean", "selected region"] = setting(
        "score",
        "Best by",
        "What the best candidates are: the highest in score, or the nearest to a shape by elastic "
        "distance.",
    )
    min_area: float = setting(
        0, "Smallest area", "Drop candidates of fewer pixels.", slider=(1, 1e6), unit="px²", ge=0
    )
    max_area: float | None = setting(
        None,
        "Largest area",
        "Drop candidates of more pixels.",
        unset="any",
        slider=(10, 1e7),
        unit="px²",
        gt=0,
    )
    min_score: float = setting(
        0,
        "Lowest score",
        "Drop candidates below this share of the best score. Higher keeps fewer.",
        slider=(0, 1),
        ge=0,
        le=1,
    )
    min_roundness: float = setting(
        0,
        "Least roundness",
        "Drop candidates whose 4π·area/perimeter² is lower. A circle has about 0.9 in pixels.",
        slider=(0, 1),
        ge=0,
        le=1,
    )
    max_distance: float = setting(
        1,
        "From the centre",
        "Drop candidates further out than this share of the way to a corner. Lower keeps fewer.",
        slider=(0, 1),
        ge=0,
        le=1,
    )
    drop_on_frame: bool = setting(
        False, "Drop those on the frame", "Drop candidates that the image's edge cuts."
    )


class TopologySettings(Settings):
    """These settings say how many pieces and holes an object may have."""

    components: int | None = setting(
        1, "Pieces", "The most pieces that an object may have.", unset="any", slider=(1, 20), ge=1
    )
    holes: int | None = setting(
        None, "Holes", "The most holes that an object may have.", unset="any", slider=(0, 20), ge=0
    )
    tunnels: int | None = setting(
        None, "Tunnels", "In 3D, 0 forbids tunnels.", slider=(0, 1), unset="any", ge=0, le=0
    )
    exact: bool = setting(False, "Exactly so many", "Make the counts exact, not upper bounds.")
    min_size: int = setting(
        9,
        "Smallest size",
        "With exact counts, each piece and hole has at least this many pixels.",
        slider=(2, 5000),
        unit="px²",
        ge=1,
    )
    eagerness: float = setting(
        1.0,
        "Connect or discard",
        "What a stray piece is worth against the bridge to it. Higher connects; lower discards.",
        slider=(0.1, 10),
        gt=0,
    )
    strategy: Literal["energy", "robustness"] = setting(
        "energy",
        "Repair by",
        "Energy makes the cheapest repairs. Robustness is the paper's: it bridges more readily.",
    )


class CutSettings(Settings):
    """These settings govern the graph cut."""

    smoothness: float = setting(
        1.0,
        "Smoothness η",
        "The price of outline. Higher gives plainer shapes; lower follows thin parts.",
        slider=(0.05, 20),
        ge=0,
    )
    nearness: float = setting(
        1.0,
        "Trust in distance",
        "How much a pixel's distance from the strokes counts beside its colour. Higher stays "
        "closer to them.",
        slider=(0, 4),
        ge=0,
    )
    appearance: Literal["mixtures", "densities"] = setting(
        "mixtures",
        "Appearance",
        "Mixtures suit objects of several colours. Densities are those that Refine uses.",
    )
    band: float | None = setting(
        None,
        "Band",
        "When cutting from regions, how many pixels either side of the outline are decided anew.",
        slider=(1, 200),
        unit="px",
        gt=0,
    )


class TrainSettings(Settings):
    """These settings govern what a model learns."""

    learner: Literal["auto", "densities", "classifier", "network"] = setting(
        "auto",
        "Appearance",
        "Auto tests the learners on examples that it sets aside. "
        "Densities are the paper's. A classifier also sees texture. A network sees whole objects "
        "and their surroundings, and takes about a minute to train.",
    )
    bandwidth: float | None = setting(
        None,
        "Density bandwidth",
        "Blur of the learnt densities, in percent of an image's range. Lower tells finer shades "
        "apart; higher carries over better to other images.",
        slider=(0.5, 50),
        unit="%",
        gt=0,
    )


class ExportSettings(Settings):
    """These settings choose the files that are written for each image."""

    geojson: bool = setting(True, "GeoJSON, for QuPath", "Write <name>.geojson.")
    labels: bool = setting(True, "Label image", "Write <name>.labels.tif.")
    measurements: bool = setting(True, "Measurements", "Write <name>.measurements.csv.")
    rois: bool = setting(True, "ROIs, for ImageJ", "Write <name>.rois.zip.")
    overlay: bool = setting(True, "Picture of the outlines", "Write <name>.overlay.png.")
    coco: bool = setting(False, "COCO (export only)", "Write <name>.coco.json.")
    svg: bool = setting(False, "SVG (export only)", "Write <name>.svg.")
    ome_zarr: bool = setting(
        False, "OME-Zarr labels (export only)", "Write <name>.labels.ome.zarr.zip."
    )


class Recipe(Settings):
    """A recipe holds all the settings of one job, step by step.

    Parameters
    ----------
    propose, choose, refine, topology, cut, train, export : Settings or dict, optional
        The settings of each step. Those that are left out take their defaults.

    Examples
    --------
    >>> import topotrace as tt
    >>> recipe = tt.Recipe(refine={"lambda_smooth": 1.0}).with_options(min_area=50)
    >>> recipe.refine.lambda_smooth, recipe.choose.min_area
    (1.0, 50.0)
    """

    propose: ProposeSettings = Field(default_factory=ProposeSettings)
    choose: ChoiceSettings = Field(default_factory=ChoiceSettings)
    refine: RefineSettings = Field(default_factory=RefineSettings)
    topology: TopologySettings = Field(default_factory=TopologySettings)
    cut: CutSettings = Field(default_factory=CutSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    export: ExportSettings = Field(default_factory=ExportSettings)

    def with_options(self, **options: Any) -> Self:
        """Change settings by their own names, in each step that has the name.

        Parameters
        ----------
        **options
            The new values.

        Returns
        -------
        recipe : Recipe
            A copy with those values.
        """
        return self.with_options_for(list(type(self).model_fields), options)

    def with_options_for(self, steps: Sequence[str], options: Mapping[str, Any]) -> Self:
        """Return a copy with settings of these steps changed. Any other option is refused."""
        names = {step: type(settings).model_fields.keys() for step, settings in self}
        for name in options:
            owners = [step for step in names if name in names[step]]
            if not owners:
                raise TopoTraceError(f"There is no setting called {name}.")
            if not set(owners) & set(steps):
                raise TopoTraceError(
                    f"{name} is a setting of the {owners[0]} step, which this call does not run."
                )
        changed = {
            step: getattr(self, step).replace(
                **{name: options[name] for name in names[step] & options.keys()}
            )
            for step in steps
        }
        return self.model_copy(update=changed)


def refuse_options(given: Mapping[str, Any], names: Iterable[str], when: str) -> None:
    """Raise if one of these options was given. None and False ask for nothing, so they pass."""
    for name in names:
        if given.get(name) is not None and given[name] is not False:
            raise TopoTraceError(f"{name} has no effect {when}.")
