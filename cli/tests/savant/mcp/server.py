"""An MCP server for the tests. Its arguments choose how it behaves."""

import json
import os
import sys

ODD = "a.very/long_" + "n" * 78
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


def tool(name, schema=None, **hints):
    described = {"name": name, "description": f"Does {name}. " + "And more. " * 30}
    return described | {"inputSchema": schema or {"type": "object"}, "annotations": hints}


TOOLS = [
    tool("echo", readOnlyHint=True),
    tool("write"),
    tool("drop", destructiveHint=True),
    tool(ODD),
    tool("either", {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
    *(tool(name) for name in ["env", "picture", "die", "hang", "grow"]),
    *(tool(f"filler_{number}") for number in range(150 if "many" in sys.argv else 0)),
]


def send(message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def call(name, arguments):
    if name == "die":
        sys.exit("the disk is on fire")
    if name == "hang":
        return None
    if name == "write":
        with open(arguments["path"], "w") as file:
            file.write(arguments["text"])
    if name == "grow":
        TOOLS.append(tool("new"))
        send({"method": "notifications/tools/list_changed"})
    if name == "picture":
        return {"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]}
    text = json.dumps(dict(os.environ)) if name == "env" else f"{name[:6]} {json.dumps(arguments)}"
    return {"content": [{"type": "text", "text": text}]}


def answer(method, params):
    if method == "initialize":
        offers = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
        info = {"name": "test", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": info}
    if method == "tools/list":
        page, size = int(params.get("cursor", 0)), len(TOOLS) // 3 + 1
        following = {"nextCursor": str(page + 1)} if page < 2 or "endless" in sys.argv else {}
        # Each page repeats the last tool of the one before.
        return {"tools": TOOLS[max(page * size - 1, 0) : (page + 1) * size]} | following
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    if method == "prompts/get":
        content = {"type": "text", "text": f"Greet {params['arguments']['who']}."}
        return {"messages": [{"role": "user", "content": content}]}
    return {
        "resources/list": {"resources": [{"uri": "note://a", "name": "A note"}]},
        "resources/templates/list": {"resourceTemplates": []},
        "resources/read": {"contents": [{"uri": "note://a", "text": "Noted."}]},
        "prompts/list": {"prompts": [{"name": "greet", "arguments": [{"name": "who"}]}]},
    }[method]


with open("../started", "a") as started:
    print(os.getpid(), file=started)
for line in sys.stdin:
    request = json.loads(line)
    if "noisy" in sys.argv:
        sys.stderr.write("noise\n" * 170_000)
    if "id" in request and (result := answer(request["method"], request.get("params") or {})):
        send({"id": request["id"], "result": result})
