"""Flow matching with the U-Net of `diffusers` and Adam. It runs where `rivals.txt` is installed.

It trains on a file of fields for so many seconds, and writes samples for each number of steps.
"""

import sys
import time

import numpy as np
import torch
from diffusers import UNet2DModel

STEPS, SAMPLES, BATCH, RATE = (2, 8, 32), 1000, 32, 2e-3


def trained(x: torch.Tensor, seconds: float) -> UNet2DModel:
    """The rate warms up, and then falls to zero as the time runs out."""
    blocks = {"down_block_types": ["DownBlock2D"] * 3, "up_block_types": ["UpBlock2D"] * 3}
    size = {"block_out_channels": (32, 64, 64), "layers_per_block": 1, "norm_num_groups": 8}
    net = UNet2DModel(x.shape[2:], x.shape[1], x.shape[1], **blocks, **size)
    optimiser, began = torch.optim.Adam(net.parameters(), fused=True), time.perf_counter()
    while (spent := (time.perf_counter() - began) / seconds) < 1:
        rows, t = x[torch.randint(len(x), (BATCH,))], torch.randn(BATCH).sigmoid()
        z = torch.randn_like(rows)
        speed = net(z.lerp(rows, t[:, None, None, None]), 1000 * t).sample
        optimiser.param_groups[0]["lr"] = RATE * min(50 * spent, 1 - spent)
        optimiser.zero_grad()
        (speed - (rows - z)).square().mean().backward()
        optimiser.step()
    return net.eval()


@torch.inference_mode()
def sampled(net: UNet2DModel, x: torch.Tensor, steps: int) -> torch.Tensor:
    """Second-order Adams-Bashforth, from the noise `x`."""
    before = None
    for step in range(steps):
        speed = net(x, 1000 * step / steps).sample
        x, before = x + (speed if before is None else 1.5 * speed - 0.5 * before) / steps, speed
    return x


def main(path: str, seconds: str, out: str) -> None:
    torch.manual_seed(0)
    x = torch.from_numpy(np.load(path))
    centre, spread = x.mean((0, 2, 3), keepdim=True), x.std((0, 2, 3), keepdim=True)
    net, samples, times = trained(((x - centre) / spread).float(), float(seconds)), [], []
    for steps in STEPS:
        began, noise = time.perf_counter(), torch.randn(SAMPLES, *x.shape[1:])
        samples.append(
            centre + spread * torch.cat([sampled(net, z, steps) for z in noise.split(50)])
        )
        times.append(time.perf_counter() - began)
    np.savez(out, samples=torch.stack(samples), steps=STEPS, sampling=times)


if __name__ == "__main__":
    main(*sys.argv[1:])
