"""The papers that a paragraph of methods may cite, by their names in the text."""

PAPERS = {
    "Luo and Strait 2019": "H. Luo and J. D. Strait. Combining geometric and topological "
    "information for boundary estimation. arXiv:1910.04778, 2019.",
    "Paris and Durand 2007": "S. Paris and F. Durand. A topological approach to hierarchical "
    "segmentation using mean shift. CVPR, 2007.",
    "Joshi and Srivastava 2009": "S. Joshi and A. Srivastava. Intrinsic Bayesian active contours "
    "for extraction of object boundaries in images. International Journal of Computer Vision "
    "81(3):331–355, 2009.",
    "Chen et al. 2011": "C. Chen, D. Freedman and C. H. Lampert. Enforcing topological "
    "constraints in random field image segmentation. CVPR, 2011.",
    "Boykov and Kolmogorov 2004": "Y. Boykov and V. Kolmogorov. An experimental comparison of "
    "min-cut/max-flow algorithms for energy minimization in vision. TPAMI, 2004.",
    "Ronneberger et al. 2015": "O. Ronneberger, P. Fischer and T. Brox. U-Net: convolutional "
    "networks for biomedical image segmentation. MICCAI, 2015.",
    "Ruifrok and Johnston 2001": "A. C. Ruifrok and D. A. Johnston. Quantification of "
    "histochemical staining by color deconvolution. Analytical and Quantitative Cytology and "
    "Histology 23(4):291–299, 2001.",
    "Bragantini et al. 2024": "J. Bragantini, M. Lange and L. Royer. Large-scale "
    "multi-hypotheses cell tracking using ultrametric contours maps. ECCV, 2024.",
}
