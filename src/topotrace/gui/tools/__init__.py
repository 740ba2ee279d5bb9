"""What the buttons do. A tool needs a viewer's model, but no window.

A method named `require_…` raises the sentence that says why its button cannot act, and otherwise
returns what the button would act on.
"""
