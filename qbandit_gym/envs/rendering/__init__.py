"""Show an episode as text, as an image or in a window."""
