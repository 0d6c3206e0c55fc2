import contextlib

import chores
import openai

# The manual's lines

messages = [{"role": "user", "content": chores.prompt}]
openai.chat.completions.create(model="stand-in", messages=messages, user=chores.user)
with contextlib.suppress(openai.NotFoundError):
    openai.chat.completions.create(model="missing", messages=messages, user=chores.user)
