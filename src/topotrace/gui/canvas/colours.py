"""Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness."""

ORANGE = "#E69F00"
SKY_BLUE = "#56B4E9"
YELLOW = "#F0E442"
PINK = "#CC79A7"
GREEN = "#009E73"
VERMILION = "#D55E00"
BLUE = "#0072B2"

GROUP_COLOURS = (SKY_BLUE, GREEN, PINK, VERMILION, BLUE)  # the main group has the first
