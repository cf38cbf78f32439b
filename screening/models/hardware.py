"""What the processor can do."""

import torch


def has_bfloat16(device: str) -> bool:
    """Whether PyTorch's device has bfloat16 instructions. Emulated, bfloat16 is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
