"""TopoCut computes graph cuts whose topology is guaranteed.

"The paper" in this package is Chen, Freedman and Lampert, *Enforcing topological constraints in
random field image segmentation*, CVPR 2011. `solver` is the way in, and works on a given energy.
The `interactive` subpackage, which is not from the paper, makes that energy from an image.

The modules share these words:

- A *piece* is a connected component, and a *seed* is a pixel whose side is given.
- The *plain cut* is the mask of least energy, with no regard for topology (equation 3).
- A *flat* array holds an image on a `Lattice`, so that a neighbour is an offset.
"""
