"""The product and its peers behind one small interface. A peer has only the verbs it can do."""

import itertools

import numpy as np
from common import BACKGROUND, OBJECT
from scipy import ndimage as ndi
from skimage import color, feature, filters, measure, segmentation, transform

MIN_VOXELS = 50  # of a thresholded solid


def grey(image):
    plane = color.rgb2gray(image[..., :3]) if image.ndim == 3 else image.astype(float)
    return (plane - plane.min()) / max(np.ptp(plane), 1e-12)


def largest(mask):
    labels, count = ndi.label(mask)
    return labels == np.bincount(labels.ravel())[1:].argmax() + 1 if count else mask


def central(mask):
    """The filled component with most weight near the image's centre."""
    labels, count = ndi.label(mask)
    if not count:
        return mask
    rows, cols = np.ogrid[-1 : 1 : mask.shape[0] * 1j, -1 : 1 : mask.shape[1] * 1j]
    weight = np.bincount(labels.ravel(), np.exp(-8 * (rows**2 + cols**2)).ravel())
    return ndi.binary_fill_holes(labels == weight[1:].argmax() + 1)


def split_touching(mask, spacing):
    distance = ndi.gaussian_filter(ndi.distance_transform_edt(mask), 1)
    peaks = feature.peak_local_max(
        distance, min_distance=spacing, labels=ndi.label(mask)[0], exclude_border=False
    )
    markers = np.zeros(mask.shape, int)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, markers, mask=mask)


def outside(box, shape):
    seeds = np.full(shape, BACKGROUND, np.uint8)
    seeds[box] = 0
    return seeds


def graph_cut(unary, smoothness):
    import maxflow

    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(unary.shape)
    graph.add_grid_edges(
        nodes, smoothness, maxflow.vonNeumann_structure(unary.ndim, directed=True), symmetric=True
    )
    graph.add_grid_tedges(nodes, np.maximum(unary, 0), np.maximum(-unary, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


class Product:
    """TopoTrace through its public names, on default settings."""

    def __init__(self):
        import topotrace

        self.api = topotrace

    def train(self, images, labels):
        return self.api.train(images, labels)

    def segment(self, image, model=None, count=None):
        regions = self.api.segment(image, model=model, count=count)
        return self.api.to_labels(regions, image.shape[:2])

    def picker(self, image, pretrained):
        picker = self.api.Picker(image, pretrained=pretrained)
        return lambda clicks: self.api.to_labels([picker.outline(clicks)], image.shape[:2]) > 0

    def expanded(self, nuclear_stain, cytoplasm):
        nuclei = self.api.segment(nuclear_stain)
        cells = self.api.expand(cytoplasm, nuclei)
        return [self.api.to_labels(regions, cytoplasm.shape) for regions in (nuclei, cells)]

    def linked(self, stack, axis, spacing=None):
        regions = self.api.segment_stack(stack, axis=axis, spacing=spacing)
        return self.api.to_labels(regions, stack.shape)

    def tracked(self, film):
        regions = self.api.segment_stack(film, axis="T")
        mothers = {region.label: region.mother for region in regions if region.mother}
        return self.api.to_labels(regions, film.shape), mothers

    def carried(self, stack, labels, start):
        slices = self.api.propagate(stack, self.api.from_labels(labels), start)
        return np.stack([self.api.to_labels(regions, labels.shape) for regions in slices])

    def candidates(self, image, most):
        for region in list(self.api.propose(image))[:most]:
            yield self.api.to_labels([region], image.shape[:2]) > 0

    def complete(self, image, start, model):
        regions = self.api.refine(image, self.api.from_labels(start), model=model)
        return self.api.to_labels(regions, image.shape) > 0

    def cut(self, image, seeds):
        return self.api.cut(image, seeds, components=1) > 0

    def boxed(self, image, box):
        return self.cut(image, outside(box, image.shape[:2]))

    def topocut(self, unary, smoothness, **constraints):
        return self.api.topocut(unary, smoothness, **constraints)

    def propagate(self, stack, mask, start):
        return self.carried(stack, mask, start) > 0


class Blind:
    """Never looks at the image: the nearest seed's label, or an ellipse in the box."""

    def cut(self, image, seeds):
        near = ndi.distance_transform_edt(seeds == 0, return_indices=True)[1]
        return seeds[tuple(near)] == OBJECT

    def boxed(self, image, box):
        mask = np.zeros(image.shape[:2], bool)
        height, width = mask[box].shape
        mask[box] = np.hypot(*np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]) < 0.9
        return mask


class Threshold:
    """What a scikit-image user writes first: smooth, Otsu or Li, then tidy or split."""

    def train(self, images, labels):
        return None

    def segment(self, image, model=None, count=None):
        plane = ndi.gaussian_filter(grey(image), 3 if count else 1)
        if count:
            return central(plane < filters.threshold_otsu(plane)).astype(int)
        pieces = ndi.label(ndi.binary_fill_holes(plane > filters.threshold_li(plane)))[0]
        bright = (pieces > 0) & (np.bincount(pieces.ravel())[pieces] >= 15)
        depths = ndi.maximum(ndi.distance_transform_edt(bright), pieces, np.unique(pieces[bright]))
        return split_touching(bright, int(np.clip(np.median(depths), 3, 15)))

    def expanded(self, nuclear_stain, cytoplasm):
        nuclei, plane = self.segment(nuclear_stain), ndi.gaussian_filter(grey(cytoplasm), 1)
        cells = ndi.binary_fill_holes((plane > filters.threshold_li(plane)) | (nuclei > 0))
        distance = ndi.distance_transform_edt(nuclei == 0)
        return nuclei, segmentation.watershed(distance, nuclei, mask=cells)

    def linked(self, stack, axis, spacing=None):
        if axis == "Z":
            volume = ndi.gaussian_filter(stack.astype(float), 1)
            labels = ndi.label(volume > filters.threshold_otsu(volume))[0]
            return labels * (np.bincount(labels.ravel())[labels] >= MIN_VOXELS)
        frames = [self.segment(stack[0])]
        fresh = itertools.count(frames[0].max() + 1)
        for frame in stack[1:]:  # each object takes the id that it overlaps most
            labels = self.segment(frame)
            under = [
                np.bincount(frames[-1][labels == label], minlength=1).argmax()
                for label in range(1, labels.max() + 1)
            ]
            frames.append(np.array([0, *(label or next(fresh) for label in under)])[labels])
        return np.stack(frames)

    def complete(self, image, start, model):
        return largest(graph_cut(5 * (0.5 - image), 1.0))

    def topocut(self, unary, smoothness, **constraints):
        kept = largest(graph_cut(unary, smoothness))
        if constraints.get("holes") == 0:
            return ndi.binary_fill_holes(kept, np.ones((3,) * unary.ndim))
        return kept

    def propagate(self, stack, mask, start):
        return np.stack([mask] * len(stack))


class Atlas:
    """Lay each training shape on the evidence by turn, size and shift; average the best three."""

    def train(self, images, labels):
        return labels

    def complete(self, image, start, model):
        evidence, fits = ndi.gaussian_filter(image, 1)[::2, ::2] - 0.5, []
        spectrum = np.fft.rfft2(evidence)
        for mask in model:
            best = (-np.inf, None)
            for angle, size in itertools.product(range(0, 360, 6), (0.92, 1, 1.08)):
                middle = np.array(evidence.shape) / 2
                move = transform.SimilarityTransform(translation=-middle)
                move += transform.SimilarityTransform(scale=size, rotation=np.radians(angle))
                move += transform.SimilarityTransform(translation=middle)
                laid = transform.warp(1.0 * mask[::2, ::2], move)
                match = np.fft.irfft2(spectrum * np.fft.rfft2(laid).conj(), evidence.shape)
                if match.max() > best[0]:
                    shift = np.unravel_index(match.argmax(), match.shape)
                    best = (match.max(), np.roll(laid, shift, (0, 1)))
            fits.append(best)
        prior = np.mean([laid for _, laid in sorted(fits, key=lambda fit: -fit[0])[:3]], 0)
        prior = transform.resize(prior, image.shape)
        return largest(graph_cut(5 * (0.5 - image) + 0.5 * (0.5 - prior), 1.0))


class Felzenszwalb:
    """scikit-image's graph segments at three scales, largest first."""

    def candidates(self, image, most):
        plane = image[..., :3] if image.ndim == 3 else image
        levels = [
            segmentation.felzenszwalb(plane, scale, 1.5, 20) + 1 for scale in (100, 400, 1600)
        ]
        found = [piece for level in levels for piece in measure.regionprops(level)]
        for piece in sorted(found, key=lambda piece: -piece.area)[:most]:
            mask = np.zeros(image.shape[:2], bool)
            mask[piece.slice] = piece.image_filled
            yield mask


class ChanVese:
    def train(self, images, labels):
        return None

    def segment(self, image, model=None, count=None):
        small = transform.rescale(grey(image), 256 / max(image.shape[:2]), anti_aliasing=True)
        start = segmentation.disk_level_set(small.shape)
        mask = segmentation.morphological_chan_vese(small, 200, start, smoothing=2) > 0
        return transform.resize(central(mask), image.shape[:2], order=0).astype(int)


class Forest:
    """An ilastik-style pixel classifier: multiscale features and a random forest."""

    @staticmethod
    def describe(image):
        plane = image[..., :3] if image.ndim == 3 else image
        axis = -1 if plane.ndim == 3 else None
        factor = min(1, 256 / max(image.shape[:2])) if axis else 1
        plane = transform.rescale(plane, factor, channel_axis=axis, anti_aliasing=factor < 1)
        return feature.multiscale_basic_features(plane, sigma_min=1, sigma_max=8, channel_axis=axis)

    def train(self, images, labels):
        from sklearn.ensemble import RandomForestClassifier

        rng, rows, answers = np.random.default_rng(0), [], []
        for image, truth in zip(images, labels, strict=True):
            features = self.describe(image)
            inside = transform.resize(truth > 0, features.shape[:2], order=0).ravel()
            chosen = rng.choice(inside.size, 8000, replace=False)
            rows.append(features.reshape(inside.size, -1)[chosen])
            answers.append(inside[chosen])
        forest = RandomForestClassifier(50, max_depth=14, random_state=0)
        return forest.fit(np.concatenate(rows), np.concatenate(answers))

    def segment(self, image, model=None, count=None):
        features = self.describe(image)
        chance = model.predict_proba(features.reshape(-1, features.shape[-1]))[:, 1]
        chance = transform.resize(chance.reshape(features.shape[:2]), image.shape[:2])
        chance = ndi.gaussian_filter(chance, 1)
        if count:
            return central(chance > 0.5).astype(int)
        cores = ndi.label(chance > 0.85)[0]
        cores[np.bincount(cores.ravel())[cores] < 10] = 0
        return segmentation.watershed(-chance, cores, mask=chance > 0.5)


class GrabCut:
    """OpenCV's, five rounds."""

    def boxed(self, image, box):
        return self.cut(image, outside(box, image.shape[:2]))

    def cut(self, image, seeds):
        import cv2

        marks = np.full(seeds.shape, cv2.GC_PR_FGD, np.uint8)
        if (seeds == OBJECT).any():
            near = ndi.distance_transform_edt(seeds == 0, return_indices=True)[1]
            marks[seeds[tuple(near)] == BACKGROUND] = cv2.GC_PR_BGD
        marks[seeds == OBJECT], marks[seeds == BACKGROUND] = cv2.GC_FGD, cv2.GC_BGD
        cv2.setRNGSeed(0)
        cv2.grabCut(np.ascontiguousarray(image), marks, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
        return (marks == cv2.GC_FGD) | (marks == cv2.GC_PR_FGD)


METHODS = {
    kind.__name__.lower(): kind
    for kind in (Product, Blind, Threshold, Atlas, Felzenszwalb, ChanVese, Forest, GrabCut)
}
