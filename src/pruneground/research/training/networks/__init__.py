"""The networks, in PyTorch. They ship as ONNX, so nothing outside training imports them."""
