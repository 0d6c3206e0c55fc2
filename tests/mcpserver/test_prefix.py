import pytest

from tests.mcpserver.test_mcp import ask, converse, refusal


@pytest.mark.heavy
def test_a_prefix_renames_every_tool(told):
    async def talk(client):
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"vlog_audit_query", "vlog_audit_search", "vlog_audit_proof"}
        [summary] = await ask(client, "vlog_audit_query", run_id="review", summary=True)
        assert summary["tool_call_count"] == 7
        assert "unknown parameter 'run'" in await refusal(client, "vlog_audit_query", run="review")

    converse(["--dir", told.vlog.directory, "--tool-prefix", "vlog_"], talk)


def test_a_prefix_that_no_tool_may_have_is_refused(vlog):
    assert "--tool-prefix" in vlog("mcp", "--tool-prefix", "my log", status=2).err
