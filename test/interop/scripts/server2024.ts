// A server on the TypeScript SDK 1.0.4, which knows only 2024-11-05.
// Usage: node server2024.ts stdio | PORT=n node server2024.ts http
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Server } from "sdk-2024/server/index.js";
import { SSEServerTransport } from "sdk-2024/server/sse.js";
import { StdioServerTransport } from "sdk-2024/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "sdk-2024/types.js";

function build(): Server {
  const server = new Server({ name: "typescript-2024", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: [{ name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } }],
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => ({
    content: [{ type: "text", text: String(params.arguments?.text) }],
  }));
  return server;
}

const streams = new Map<string, SSEServerTransport>();

async function route(req: IncomingMessage, res: ServerResponse): Promise<void> {
  const url = new URL(req.url ?? "/", "http://127.0.0.1");
  const stream = streams.get(url.searchParams.get("sessionId") ?? "");
  if (req.method === "GET" && url.pathname === "/sse") {
    const opened = new SSEServerTransport("/messages", res);
    streams.set(opened.sessionId, opened);
    res.on("close", () => streams.delete(opened.sessionId));
    await build().connect(opened);
  } else if (req.method === "POST" && stream) {
    await stream.handlePostMessage(req, res);
  } else {
    res.writeHead(404).end();
  }
}

if (process.argv[2] === "http") createServer(route).listen(Number(process.env.PORT), "127.0.0.1");
else await build().connect(new StdioServerTransport());
