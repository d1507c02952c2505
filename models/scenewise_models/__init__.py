"""The models behind scenewise: how they are served, compiled, trained and evaluated."""

import os

# ONNX Runtime's official builds report to Microsoft, and the hub's client describes the machine in its
# requests. Both read these variables once, when they are first imported, so this cannot wait for a call.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
