"""A pytest-style benchmark for machine unlearning in vision.

The public names load on first use, so that reading scorecards never imports torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
