import chores
from pydantic_ai import Agent, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.capabilities import HandleDeferredToolCalls


def delete_file(path: str) -> str:
    try:
        return chores.delete_file(path)
    except PermissionError as error:
        raise ModelRetry(str(error)) from None


def refuse(_, requests):
    return DeferredToolResults(approvals={call.tool_call_id: False for call in requests.approvals})


agent = Agent(
    "openai-chat:stand-in",
    name="janitor",
    tools=[chores.read_file, delete_file, Tool(chores.wipe_disk, requires_approval=True)],
    capabilities=[HandleDeferredToolCalls(handler=refuse)],
)
