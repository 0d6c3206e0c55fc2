import agents
import chores

agents.set_default_openai_api("chat_completions")


@agents.tool_input_guardrail
def never(_):
    return agents.ToolGuardrailFunctionOutput.reject_content("Not on my watch.")


tools = [
    agents.function_tool(chores.read_file),
    agents.function_tool(chores.delete_file),
    agents.function_tool(chores.wipe_disk, tool_input_guardrails=[never]),
]
agent = agents.Agent(name="janitor", model="stand-in", tools=tools)
