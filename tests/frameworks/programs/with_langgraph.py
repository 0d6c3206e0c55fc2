# ruff: noqa: F821
import chores
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

agent = create_agent(
    "openai:stand-in",
    [chores.read_file, chores.delete_file, chores.wipe_disk],
    name="janitor",
    middleware=[ToolRetryMiddleware(max_retries=0), HumanInTheLoopMiddleware({"wipe_disk": True})],
    checkpointer=InMemorySaver(),
)

# The manual's lines

agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), config)
