"""What a person sees in the viewer."""

from stand_ins.servers import eventually


def shown_text(locator):
    """A page's text is empty until the browser has drawn that page."""
    return eventually(locator.inner_text, 60)
