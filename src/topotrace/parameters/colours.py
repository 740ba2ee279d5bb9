"""The colours of outlines, on the canvas and in exported pictures.

Those of each list differ under protanopia and deuteranopia too, and the first two from greys and
from the usual stains. Groups and classes have separate colours, since both can be in one picture.
"""

CANDIDATE = "#ee9900"
SELECTED = "#ffff00"
GROUP_COLOURS = ("#55f5a0", "#bb77ff", "#aa3377", "#99bb99", "#337755")  # in the job's order
CLASS_COLOURS = ("#ee0066", "#00eeff", "#ee9988", "#6666ff", "#997700", "#77aaff", "#883333")
FILL_OPACITY = 0.35
