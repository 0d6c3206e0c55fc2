# ruff: noqa: F821
import chores
from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types

agent = Agent(
    name="janitor",
    model=LiteLlm("openai/stand-in"),
    tools=[chores.read_file, chores.delete_file, FunctionTool(chores.wipe_disk, require_confirmation=True)],
    on_tool_error_callback=lambda error, **_: {"error": str(error)},
)
runner = InMemoryRunner(agent)
runner.auto_create_session = True
message = types.Content(role="user", parts=[types.Part(text=chores.prompt)])

# The manual's lines

[question] = [
    call for event in events for call in event.get_function_calls() if call.name == "adk_request_confirmation"
]
no = types.FunctionResponse(id=question.id, name=question.name, response={"confirmed": False})
message = types.Content(role="user", parts=[types.Part(function_response=no)])

# The manual's lines
