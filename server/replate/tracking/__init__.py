"""Where each pixel of a frame lies in a key, whether the key shows it, and how the key's change follows it."""
