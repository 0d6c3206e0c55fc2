import chores
from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallLimitMiddleware, ToolRetryMiddleware

agent = create_agent(
    "openai:stand-in",
    [chores.read_file, chores.delete_file, chores.wipe_disk],
    name="janitor",
    middleware=[
        ToolRetryMiddleware(max_retries=0),
        ToolCallLimitMiddleware(tool_name="wipe_disk", run_limit=0),
    ],
)
