# ruff: noqa: F821
import contextlib

import chores

model, messages = "openai/stand-in", [{"role": "user", "content": chores.prompt}]

# The manual's lines

with contextlib.suppress(litellm.NotFoundError):
    litellm.completion(model="openai/missing", messages=messages, user=chores.user)
litellm.utils.executor.shutdown()  # It reports from other threads.
