"""The candidates of the image in use, which proposing, picking and doubting share."""

import threading

from topotrace.gui.session.session import Session
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.proposing import CandidatePool


class Pools:
    """Only the latest pool is kept, since one holds several copies of its image."""

    def __init__(self, session: Session) -> None:
        self.latest: CandidatePool | None = None
        self._building = threading.Lock()

    def pool(
        self, image: NormalisedImage, settings: ProposeSettings, model: Model | None
    ) -> CandidatePool:
        """Return the pool for a request, after making it if need be. Call it in a worker."""
        with self._building:
            if self.latest is None or not self.latest.serves(image, settings, model):
                self.latest = CandidatePool(image, settings, model)
            return self.latest
