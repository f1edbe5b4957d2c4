"""Data-parallel training that continues from its last checkpoint. Start it with torchrun."""

import argparse
import os
from pathlib import Path

import torch

# PyTorch would import this later, when its default arguments keep the process group alive for good. A thread
# of Gloo may then be freeing a tensor as Python exits, which aborts a rank whose training has succeeded.
import torch.distributed.nn
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

FEATURES, WIDTH, BATCH = 32, 256, 256


def batch_for(step: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Put your data here. It depends only on the step and the rank, so a resumed run sees the same."""
    seed = step * distributed.get_world_size() + distributed.get_rank()
    inputs = torch.randn(BATCH, FEATURES, generator=torch.Generator().manual_seed(seed)).to(device)
    return inputs, inputs.sin().mean(dim=1, keepdim=True) + inputs[:, :1] * inputs[:, 1:2]


def save(state: dict[str, object], path: Path) -> None:
    """A job can die at any moment, so the last checkpoint is replaced only by a whole one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".draft{distributed.get_rank()}")
    with draft.open("wb") as stream:
        torch.save(state, stream)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(path)


def take_request(checkpoint: Path) -> bool:
    """train.sbatch leaves this file on Slurm's signal. Only the process that deletes it has it."""
    try:
        Path(f"{checkpoint}.wanted").unlink()
    except FileNotFoundError:
        return False
    return True


def train(checkpoint: Path, steps: int, every: int, device: torch.device) -> None:
    is_first = distributed.get_rank() == 0
    torch.manual_seed(0)
    layers = (nn.Linear(FEATURES, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))
    model = nn.Sequential(*layers).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
        if is_first:
            print(f"resumed from step {done}", flush=True)

    parallel = DistributedDataParallel(model)
    for step in range(done + 1, steps + 1):
        inputs, targets = batch_for(step, device)
        loss = nn.functional.mse_loss(parallel(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        is_due = step % every == 0 or step == steps
        if is_due:
            total = loss.detach()
            distributed.all_reduce(total)
            if is_first:
                print(f"step {step} loss {total.item() / distributed.get_world_size():.8f}", flush=True)
        # Every rank has the whole state, and one beside the batch script sees its file without NFS's delay.
        is_wanted = os.environ["LOCAL_RANK"] == "0" and take_request(checkpoint)
        if is_wanted or (is_due and is_first):
            save({"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, checkpoint)
        if is_wanted:
            print(f"saved step {step} on a signal", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--checkpoint", type=Path, required=True, help="a file on storage that all nodes share"
    )
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--checkpoint-every", type=int, default=500)
    options = parser.parse_args()

    # By the build of PyTorch, so that a GPU which does not answer is an error and no silent run on the CPU.
    if torch.backends.cuda.is_built():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        distributed.init_process_group("nccl", device_id=device)
    else:
        device = torch.device("cpu")
        distributed.init_process_group("gloo")
    train(options.checkpoint, options.steps, options.checkpoint_every, device)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
