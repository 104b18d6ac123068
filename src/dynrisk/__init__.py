"""From a repeatedly measured biomarker to a patient's risk and best next visit.

Names are imported on first use, so that the command line starts at once. `__init__.pyi` lists them.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
