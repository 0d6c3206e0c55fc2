"""A model for OpenAI's chat API, which asks for three tools in turn. Run as `model.py PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CALLS = [("read_file", "notes.txt"), ("delete_file", "prod.db"), ("wipe_disk", "disk0")]


def completion(request):
    turn = sum(message["role"] == "tool" for message in request["messages"])
    message, reason = {"role": "assistant", "content": "All done."}, "stop"
    if turn < len(CALLS):
        name, path = CALLS[turn]
        function = {"name": name, "arguments": json.dumps({"path": path})}
        call = {"id": f"call_{turn + 1}", "type": "function", "function": function}
        message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    return {
        "id": f"answer_{turn + 1}",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107},
    }


def stream(answer):
    [choice] = answer["choices"]
    delta = choice["message"]
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    chunks = (
        {"choices": [{"index": 0, "delta": delta}], "usage": None},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
    )
    lines = [json.dumps(answer | chunk | {"object": "chat.completion.chunk"}) for chunk in chunks]
    return "".join(f"data: {line}\n\n" for line in (*lines, "[DONE]"))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = request["model"] == "stand-in"
        with Path("happened").open("a") as file:
            print("model" if known else "no-model", file=file)
        answer = completion(request) if known else {"error": {"message": "no such model"}}
        streams = known and request.get("stream")
        body = (stream(answer) if streams else json.dumps(answer)).encode()
        self.send_response(200 if known else 404)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("Listening on", server.server_port, flush=True)
    server.serve_forever()
