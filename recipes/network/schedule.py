"""A training schedule that resumes from its last checkpoint."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from rich.progress import track

from recipes.network.datasets import save_atomically

CHECKPOINT_INTERVAL = 100  # steps


@cache
def get_thread_pool(thread_count):
    """Return a pool whose workers each run PyTorch's operators on `thread_count` threads."""

    def set_thread_count():
        torch.get_num_threads()  # initializes this thread, which would reset the count later
        torch.set_num_threads(thread_count)

    return ThreadPoolExecutor(initializer=set_thread_count)


def run_schedule(trainer, draw_batches, step_count, checkpoint_path):
    """Train to `step_count` steps, each on the list of batches from `draw_batches(rng)`.

    A finished checkpoint is only loaded.
    """
    if checkpoint_path.exists():
        trainer.set_state(torch.load(checkpoint_path, map_location="cpu"))
    thread_count = torch.get_num_threads()
    for index in track(range(trainer.step_count, step_count), checkpoint_path.stem):
        # Seeding each step makes a resumed run equal to an uninterrupted one.
        torch.manual_seed(index)
        batches = draw_batches(np.random.default_rng(index))
        # Narrow convolutions scale better with a thread per batch than with threads in each.
        pool = get_thread_pool(max(1, thread_count // len(batches)))
        trainer.train_batches(batches, (index + 0.5) / step_count, pool.map)
        if trainer.step_count % CHECKPOINT_INTERVAL == 0 or trainer.step_count == step_count:
            save_atomically(trainer.get_state(), checkpoint_path)
    return trainer.network
