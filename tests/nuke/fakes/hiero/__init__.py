"""A strict stand-in for Nuke Studio's timeline API. Names that start with `fake_` are for tests."""
