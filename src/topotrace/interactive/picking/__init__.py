"""This package outlines one object from a few clicks or a box.

`sources` and `loops` give the shapes that a click may mean, sampled along polar `rays`.
`evidence_levels` holds what the network sees of objects of each size.
`hypotheses` gathers them with their `shape_features`, and the linear `scorer` chooses among them.
A later click that disagrees with the outline is a `corrective_click`. `constraints` makes any mask
agree with the clicks and the topology, and `picker` joins all. With the pretrained extra,
`sam_scorer` adds SAM's masks and logits to the scorer's inputs.
"""
