"""A model that plays a script of tool calls, for Claude Code's API and Codex's. Run as `stand_in.py FOLDER PORT`.

FOLDER/script.json is a list of turns, each a list of [tool, arguments]. The calls are numbered `call_1` and on.
In arguments, "$SESSION" stands for the newest shell session that Codex has named.
Every request is kept in FOLDER/requests, so it also serves to capture telemetry.
"""

import itertools
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_requests = itertools.count(1)


def next_calls(folder, conversation):
    """The first turn that the conversation does not hold yet, as (id, tool, arguments)."""
    numbers = itertools.count(1)
    sessions = re.findall(r"session ID (\d+)", conversation) or ["0"]
    script = (folder / "script.json").read_text().replace('"$SESSION"', sessions[-1])
    for turn in json.loads(script):
        calls = [(f"call_{next(numbers)}", *call) for call in turn]
        if f'"{calls[0][0]}"' not in conversation:
            return calls
    return []


def messages_events(calls, number):
    usage = {"input_tokens": 100, "output_tokens": 7}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "stand-in"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": call_id, "name": tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for call_id, tool, arguments in calls
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if calls else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def responses_events(calls, number):
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    items = [
        {"type": "custom_tool_call", "call_id": call_id, "name": tool, "input": arguments}
        if isinstance(arguments, str)
        else {"type": "function_call", "call_id": call_id, "name": tool, "arguments": json.dumps(arguments)}
        for call_id, tool, arguments in calls
    ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}]
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        folder, number = Path(sys.argv[1]), next(_requests)
        body, route = self.read_body(), self.path.partition("?")[0].rpartition("/")[2]
        (folder / "requests" / f"{number:03}-{route}").write_bytes(body)
        (folder / "requests" / f"{number:03}-{route}.headers").write_text(str(self.headers))
        play = {"messages": messages_events, "responses": responses_events}.get(route)
        answer = b""
        if play:
            calls = next_calls(folder, body.decode()) if json.loads(body).get("tools") else []
            events = play(calls, number)
            answer = "".join(
                f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events
            ).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if play else "application/x-protobuf")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def read_body(self):
        if length := self.headers["Content-Length"]:
            return self.rfile.read(int(length))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        return body


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), StandIn)
    print("Listening on", server.server_address, file=sys.stderr, flush=True)
    server.serve_forever()
