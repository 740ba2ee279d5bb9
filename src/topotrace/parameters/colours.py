"""The colours of outlines, on the canvas and in exported pictures.

They differ from each other and from the usual stains under protanopia and deuteranopia too.
Groups and classes have separate colours, since both can be in one picture.
"""

CANDIDATE = "#ee9900"
SELECTED = "#ffff00"
GROUP_COLOURS = ("#88ffbb", "#9977ff", "#aa66aa", "#99bb99", "#337755")  # in the job's order
CLASS_COLOURS = ("#ee0066", "#eeffff", "#ffaa88", "#66ccff", "#997700", "#5577aa", "#cc6600")
FILL_OPACITY = 0.35
