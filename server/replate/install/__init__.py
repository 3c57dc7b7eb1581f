"""Package the add-ons for their hosts."""
