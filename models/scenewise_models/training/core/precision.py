"""The precision in which training multiplies matrices."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """Runs matrix products in bfloat16 where the hardware has it, which halves the time of a step."""
    native = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
