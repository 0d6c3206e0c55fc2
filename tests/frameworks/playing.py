"""Runs a framework's program, with the manual's lines in it, where there is no network but loopback."""

import re
import shutil
import sys
from pathlib import Path

from tests.agents.workstation import Workstation
from tests.support.programs import require

HERE = Path(__file__).parent
INSTALLED = HERE.parents[1] / ".venv-frameworks"
PROGRAMS = {
    "openai_agents": "openai-agents",
    "openai_agents_guardrail": "openai-agents",
    "langgraph": "LangGraph",
    "langgraph_limit": "LangGraph",
    "pydantic_ai": "pydantic-ai",
    "adk": "ADK",
    "adk_schema_1": "ADK",
    "litellm": "LiteLLM",
    "openai": "The OpenAI client",
    "vercel_7": "Vercel AI SDK 7",
    "vercel_7_approval": "Vercel AI SDK 7",
    "vercel_7_stream": "Vercel AI SDK 7",
    "vercel_6": "Vercel AI SDK 6",
    "vercel_6_stream": "Vercel AI SDK 6",
}
"""Each is a file `programs/with_NAME`, or a variant of one, and has a heading in the manual."""
_MARK = re.compile(r"(#|//) The manual's lines")
_OFFLINE = {
    "OPENAI_BASE_URL": "http://127.0.0.1:8200/v1",
    "OPENAI_API_KEY": "dummy",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def snippet(heading, language):
    page = (HERE.parents[1] / "specs/manual/opentelemetry.md").read_text()
    section = page.split(f"# {heading}\n")[1].split("\n#")[0]
    return "".join(re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL))


def _source(name, language):
    """The manual's lines go where the program marks them, or else at its end."""
    [path] = HERE.glob(f"programs/with_{re.sub('_schema_1|_stream', '', name)}.*")
    program, lines = path.read_text(), snippet(PROGRAMS[name], language)
    program = _MARK.sub(lambda _: lines, program) if _MARK.search(program) else program + lines
    if name.endswith("_stream"):
        program = program.replace(
            "import { generateText,", 'import { generateText } from "./streaming.mjs";\nimport {'
        )
    if language == "js":
        return snippet("Node", language) + program
    return snippet("Python", language) + "from chores import prompt, session, user\n" + program


def workstation(folder):
    require((INSTALLED / "vercel-7").exists(), "what .ci/install/frameworks installs")
    station = Workstation(folder)
    shutil.copytree(HERE / "programs", station.project, dirs_exist_ok=True)
    station.listen("chat", sys.executable, HERE / "model.py", 8200)
    return station


def play(station, name, variables):
    """`variables` has VLOG_URL and VLOG_TOKEN. Returns the model calls and tools that really ran, in order."""
    (happened := station.project / "happened").write_text("")
    if not name.startswith("vercel"):
        main, language, runner = "main.py", "python", INSTALLED / "bin/python"
    else:
        main, language, runner = "main.mjs", "js", INSTALLED / "node/node_modules/.bin/node"
        (modules := station.project / "node_modules").unlink(missing_ok=True)
        modules.symlink_to(INSTALLED / f"vercel-{PROGRAMS[name][-1]}/node_modules")
    (station.project / main).write_text(_source(name, language))
    script = snippet("Point the exporter at vlog", "sh") + snippet(PROGRAMS[name], "sh") + 'exec "$0" "$1"'
    # One batch, however slow the machine. The quick tests send these spans one by one.
    variables = variables | {"OTEL_BSP_SCHEDULE_DELAY": "600000"}
    if name == "adk_schema_1":
        variables |= {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}
    station.run("sh", "-ec", script, runner, main, env=_OFFLINE | variables)
    return happened.read_text().split()
