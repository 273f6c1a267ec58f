"""INT8 graphs for CPUs, built node by node from the trained MobileNetV3 networks."""
