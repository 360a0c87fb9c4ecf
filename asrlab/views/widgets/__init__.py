"""The widgets. Each computes a scene (`scene.py`), which the page paints and `figure()` draws."""
