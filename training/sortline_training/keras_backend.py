"""TensorFlow and Keras, imported after setting the variables that they read at import."""

import os
from functools import partial
from unittest.mock import patch

import numpy as np

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN's summation order is nondeterministic, and a seed must reproduce the same weights.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

# On import, TensorFlow 2.22 sets an attribute on np.issubdtype, which is a built-in in NumPy 2.6.
with patch.object(np, "issubdtype", partial(np.issubdtype)):
    import keras
    import tensorflow as tf

__all__ = ["keras", "tf"]
