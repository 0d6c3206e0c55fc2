# ruff: noqa: F821
import agents
import chores

agents.set_default_openai_api("chat_completions")
tools = [
    agents.function_tool(chores.read_file),
    agents.function_tool(chores.delete_file),
    agents.function_tool(chores.wipe_disk, needs_approval=True),
]
agent = agents.Agent(name="janitor", model="stand-in", tools=tools)

# The manual's lines

prompt = result.to_state()
prompt.reject(*result.interruptions)

# The manual's lines
