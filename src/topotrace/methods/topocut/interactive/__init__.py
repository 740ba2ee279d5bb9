"""This package makes the solver's energy from an image and the user's strokes, box or outline.

None of it is from the paper. It learns colours over a few cuts, much as GrabCut does. `plane` and
`volume` make a first cut, `correction` changes one near a stroke, and `box` chooses between them.
`neighbourhood` decides what any stroke or click changes.
A *log ratio* is in nats and is positive where the object is likelier; a *prior* is the part of it
that does not come from the colours learnt here. Values of an image are in percent of its range.
"""
