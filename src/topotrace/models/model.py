"""What training learns."""

from dataclasses import dataclass, replace

import numpy as np

from topotrace.evidence.classifier import PixelClassifier
from topotrace.evidence.encoder_network import EncoderNetwork
from topotrace.evidence.evidence import (
    TRUSTED_QUALITY,
    Evidence,
    EvidenceSource,
    ObjectPrior,
    ObjectSize,
)
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork
from topotrace.evidence.generalist.magnification import find_zoom
from topotrace.evidence.value_densities import ValueDensities
from topotrace.imaging.layout import Layout
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.evidence_cache import cached_evidence
from topotrace.models.familiarity import Familiarity
from topotrace.models.object_topology import ObjectTopology
from topotrace.models.report import TrainingReport
from topotrace.models.shapes import ElasticShapes
from topotrace.models.strength import MIN_INFORMATIVE_STRENGTH, measure_strength, min_strength
from topotrace.pretrained.encoders import Encoder
from topotrace.shape.statistics import ShapePrior
from topotrace.words import counted

_FEW_OBJECTS = 2  # in an image, on average; a mask may have a speck beside its object
_MAX_ZOOM = 8  # pixel sizes that differ by more were probably not meant as such


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """What objects look like, and what shape and topology they have.

    `train` makes a model, `save_model` writes it and `load_model` reads it.

    Attributes
    ----------
    channels : int
        The number of channels in the training images.
    channel_names : tuple of str
        Their names, by which it finds them in other images. It is empty if they had none.
    rgb : bool
        Whether those were red, green and blue. Other images are treated the same way.
    images, objects : int
        How many of each it was trained on.
    thickness, frame : float
        A typical object's thickness and a typical training image's side, in pixels.
    pixel_size : float or None
        The side of the examples' pixels in micrometres, if it was known and they agreed on it.
    value_densities : ValueDensities
        The values inside and outside the objects, also readable as `axis` and `densities`.
    appearance : EvidenceSource
        It weighs each pixel. It is the `network`, the densities, or an older model's learner.
    network : FineTunedNetwork or None
        The fine-tuned network, from which a further training goes on.
    learnt_from : tuple of str
        A digest of each image that the network has met, so that no score rests on one of them.
    encoder : Encoder or None
        The pretrained encoder that it needs, with its `repository` and `revision`.
    shape : ElasticShapes or None
        The shape priors, also readable as `outline_prior` and `hole_prior`.
    topology : ObjectTopology or None
        The `holes`, `pieces` and `count` to an image that the examples shared, which the results
        then have too. Printed, it is a plain phrase. Format 1 lacks it.
    strength : float or None
        The examples' contrast, over the variation of their backgrounds. Format 1 lacks it.
    report : TrainingReport or None
        Its learner and its score on held-out examples; print it. Format 1 lacks it.
    familiarity : Familiarity or None
        A few statistics of the training images, for `unfamiliar`. Format 1 lacks them.

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> model = tt.train([samples.blurred_donut()], [samples.donut_mask()], learner="densities")
    >>> model.objects, model.hole_prior is not None
    (1, True)
    """

    channels: int
    rgb: bool
    images: int
    objects: int
    thickness: float
    frame: float
    value_densities: ValueDensities
    appearance: EvidenceSource
    shape: ElasticShapes | None = None
    topology: ObjectTopology | None = None
    strength: float | None = None
    report: TrainingReport | None = None
    familiarity: Familiarity | None = None
    channel_names: tuple[str, ...] = ()
    pixel_size: float | None = None
    learnt_from: tuple[str, ...] = ()
    fixed_zoom: float | None = None  # while it is run on its own examples; it is never saved

    def __str__(self) -> str:
        images = counted(self.images, f"{self.layout} image")
        return f"{counted(self.objects, 'object')} in {images}"

    @property
    def layout(self) -> Layout:
        return Layout(self.channels, self.rgb)

    @property
    def network(self) -> FineTunedNetwork | None:
        source = self.appearance
        source = source.network if isinstance(source, EncoderNetwork) else source
        return source if isinstance(source, FineTunedNetwork) else None

    @property
    def size(self) -> ObjectSize:
        return ObjectSize(self.thickness, self.frame)

    @property
    def axis(self) -> np.ndarray:
        return self.value_densities.axis

    @property
    def densities(self) -> np.ndarray:
        return self.value_densities.densities

    @property
    def classifier(self) -> PixelClassifier | None:
        return self.appearance if isinstance(self.appearance, PixelClassifier) else None

    @property
    def encoder(self) -> Encoder | None:
        return self.appearance.encoder if isinstance(self.appearance, EncoderNetwork) else None

    @property
    def outline_prior(self) -> ShapePrior | None:
        return self.shape.outline if self.shape else None

    @property
    def hole_prior(self) -> ShapePrior | None:
        return self.shape.hole if self.shape else None

    @property
    def expects_one_object(self) -> bool:
        """Whether each example was a photograph of one large object, as of a lesion."""
        return self.size.is_framed and self.objects < _FEW_OBJECTS * self.images

    @property
    def expected_topology(self) -> ObjectTopology:
        """The topology. A model that stores none has solid objects if its shapes had no holes."""
        is_solid = self.shape is not None and self.shape.hole is None
        return self.topology or ObjectTopology(holes=0 if is_solid else None)

    def zoom_in(self, image: NormalisedImage) -> float | None:
        """Return how many times an image is magnified against the examples, if that is known."""
        if self.expects_one_object:
            return None
        if self.fixed_zoom:
            return self.fixed_zoom
        if self.pixel_size and image.pixel_size:
            zoom = self.pixel_size / image.pixel_size
            if 1 / _MAX_ZOOM <= zoom <= _MAX_ZOOM:
                return zoom
        if not self.network or self.network.side:
            return None
        if image.shared_radius:  # the tiles and planes of an image share what was found for it
            return image.shared_radius / self.thickness
        return find_zoom(self.network, self.as_trained(image).cropped())

    def thickness_in(self, image: NormalisedImage) -> float:
        """Return the thickness that a typical object has in an image, in pixels."""
        zoom = self.zoom_in(image)
        return zoom * self.thickness if zoom else self.size.thickness_in(image)

    def topology_in(self, image: NormalisedImage) -> ObjectTopology:
        """Return the expected topology, with the gap between pieces in an image's pixels."""
        topology = self.expected_topology
        return replace(topology, gap=topology.gap * (self.zoom_in(image) or 1))

    def prior_in(self, image: NormalisedImage) -> ObjectPrior:
        """Return what the examples lead one to expect of an image's objects."""
        thickness = self.thickness_in(image)
        return ObjectPrior(
            thickness,
            area=self.shape.area_at(thickness) if self.shape else 0.0,
            alone=self.expects_one_object,
            convex=self.shape is None or self.shape.is_convex,
            holes=self.expected_topology.holes,
            radius=self.network.radius * thickness / self.thickness if self.network else None,
            zoom=self.zoom_in(image),
        )

    def as_trained(self, image: NormalisedImage) -> NormalisedImage:
        """Return the image read as the examples were, or raise if its channels differ."""
        return image.with_layout(self.channels, self.rgb)

    def evidence(self, image: NormalisedImage) -> Evidence:
        """Return the maps of what the model sees. They are worked out once for an image."""
        image = self.as_trained(image)
        return cached_evidence(image, self, lambda: self._predict(image))

    def _predict(self, image: NormalisedImage) -> Evidence:
        if image.cropped() is not image:
            return self.evidence(image.cropped()).placed_in(image)
        evidence = self.appearance.evidence(image, self.prior_in(image))
        return evidence.placed_in(image) if image.has_gaps else evidence

    def unfamiliar(self, image: np.ndarray | NormalisedImage) -> str | None:
        """Return a sentence on how an image is unlike the examples, or None if it is like them."""
        if self.familiarity is None:
            return None
        image = self.as_trained(NormalisedImage.of(image))
        zoom = self.zoom_in(image) or 1.0
        return self.familiarity.describe_difference(image, self.thickness_in(image), zoom)

    def strength_in(self, image: NormalisedImage) -> float:
        """Return the `strength` of whatever the model takes for objects in an image."""
        image = self.as_trained(image).cropped()
        thickness = self.thickness_in(image)
        return measure_strength(image, self.evidence(image), thickness)

    def is_too_faint(self, image: NormalisedImage) -> bool:
        """Return whether what the model finds in an image is too weak to be its kind of object."""
        evidence = self.evidence(self.as_trained(image).cropped())
        if evidence.filled.max() <= 0:
            return True
        # A source that judges whole objects also finds them by texture, which has no contrast.
        is_trusted = evidence.quality.max() >= TRUSTED_QUALITY
        if self.strength is None or (is_trusted and self.strength < MIN_INFORMATIVE_STRENGTH):
            return False
        return self.strength_in(image) < min_strength(self.strength, self.expects_one_object)
