"""The settings of proposing, choosing and refining outlines, and of learning to."""

from typing import Literal

from topotrace.parameters.base import Settings, setting

Look = Literal["auto", "brighter", "darker", "haematoxylin", "DAB"]


class ProposeSettings(Settings):
    """These settings govern how candidates are found."""

    evidence: Literal["network", "image"] = setting(
        "network",
        "Look at",
        "Without a model, the network that comes with TopoTrace, or the image's pixels alone, as "
        "in the paper.",
    )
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
        "No nested candidates",
        "Offer only the clusters at T, as the paper does, instead of all levels above it.",
    )
    paper_units: bool = setting(
        False,
        "Contrast not stretched to the image",
        "Measure Contrast in CIE L* as it is, with no automatic pre-smoothing, as in the paper. "
        "This looks at the pixels alone.",
    )

    @property
    def uses_network(self) -> bool:
        """Whether the shipped network gives the evidence, where there is no model."""
        return self.evidence == "network" and not self.paper_units


class RefineSettings(Settings):
    """These settings govern the active contours. The three λ weigh Luo and Strait's equation 1."""

    lambda_image: float = setting(
        1.0,
        "Follow edges λ₁",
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
        "Learnt shape λ₃",
        "How hard the trained shape pulls. Higher completes hidden parts more firmly. Automatic "
        "is 1 if the training shapes agree, and less if they do not.",
        slider=(0, 3),
        ge=0,
    )
    bandwidth: float | None = setting(
        None,
        "Shade tolerance",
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
        "All objects look alike",
        "One pair of densities for all objects instead of a pair each. Steadier where the "
        "objects look alike.",
    )
    per_contour: bool = setting(
        False,
        "Judge each hole on its own",
        "Give each outline and each hole its own densities, from all that is inside and outside "
        "it at the start, as the paper does. Rings then come out too thick.",
    )
    tolerance: float = setting(
        0.01,
        "Stop when slower than",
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
    skip_refine: bool = setting(
        False,
        "Batch does not refine",
        "Batch and Whole stack keep the outlines as they are proposed. Accepting most of an "
        "image's objects sets this, and refining most of them clears it.",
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
        0, "Smallest area", "Drop objects of fewer pixels.", slider=(1, 1e6), unit="px²", ge=0
    )
    max_area: float | None = setting(
        None,
        "Largest area",
        "Drop objects of more pixels.",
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
        "Drop objects whose 4π·area/perimeter² is lower. A circle has about 0.9 in pixels.",
        slider=(0, 1),
        ge=0,
        le=1,
    )
    max_distance: float = setting(
        1,
        "From the centre",
        "Drop objects further out than this share of the way to a corner. Lower keeps fewer.",
        slider=(0, 1),
        ge=0,
        le=1,
    )
    drop_on_frame: bool = setting(
        False, "Drop those on the frame", "Drop objects that the image's edge cuts."
    )


class TrainSettings(Settings):
    """These settings govern what a model learns."""

    learner: Literal["auto", "densities", "network", "pretrained"] = setting(
        "auto",
        "Appearance",
        "Auto fine-tunes the shipped network, unless the images hold only two values. Densities "
        "are the paper's: they see only each pixel's shade, and take a second. Pretrained adds the "
        "features of DINOv2, an 88 MB download that needs the pretrained extra.",
    )
    bandwidth: float | None = setting(
        None,
        "Shade tolerance",
        "Blur of the learnt densities, in percent of an image's range. Lower tells finer shades "
        "apart; higher carries over better to other images.",
        slider=(0.5, 50),
        unit="%",
        gt=0,
    )
