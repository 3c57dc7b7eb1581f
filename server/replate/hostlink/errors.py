class LinkError(Exception):
    """A failure that the artist can cure, in one line that a host shows as it is."""
