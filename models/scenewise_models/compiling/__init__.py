"""From a torch network to a file that ONNX Runtime opens.

For each model, `export_MODEL` writes the weightless graph that ships, `build_MODEL` fills in the weights
on the user's machine, and `MODEL` gives a runtime its `GraphSource`. Only the first needs torch.
"""
