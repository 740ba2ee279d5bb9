"""This package outlines one object from a few clicks.

`sources` and `loops` offer shapes that a click may mean, as seen along its `rays`, and `guesses`
gives each a chance from its `traits`. A later click is a `mistake`, and `spreading` tells how far
it reaches. `obeying` makes any mask agree with the clicks and the topology; `picker` joins all.
With the pretrained extra, `advice` lets SAM add shapes and evidence.
"""
