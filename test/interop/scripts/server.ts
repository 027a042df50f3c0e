// A server on the TypeScript SDK 2 that speaks 2026-07-28 and nothing older.
// Usage: node server.ts stdio | PORT=n node server.ts http
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type CallToolResult, createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

let cancelled: number = 0;
let grown: boolean = false;
let announce: () => void = () => {};

function say(text: string): CallToolResult {
  return { content: [{ type: "text", text }] };
}

function build(): McpServer {
  const server = new McpServer({ name: "typescript", version: "1" });
  const none = { inputSchema: z.object({}) };
  server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => say(text));
  server.registerTool("fail", none, () => ({ ...say("out of order"), isError: true }));
  server.registerTool("cancelled", none, () => say(String(cancelled)));
  server.registerTool("wait", none, async (_args, ctx) => {
    const aborted = new Promise<unknown>((resolve) => ctx.mcpReq.signal.addEventListener("abort", resolve));
    const progressToken = ctx.mcpReq._meta?.progressToken ?? 0;
    await ctx.mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    await aborted;
    cancelled++;
    return say("too late");
  });
  const addLate = (): unknown => server.registerTool("late", none, () => say("here"));
  if (grown) addLate();
  server.registerTool("grow", none, () => {
    if (!grown) addLate();
    grown = true;
    announce();
    return say("grown");
  });
  // The SDK refuses the call unless the header matches the argument.
  const city = z.string().meta({ "x-mcp-header": "City" });
  server.registerTool("route", { inputSchema: z.object({ city }) }, (args) => say(args.city));
  server.registerTool("ask", none, (_args, ctx) => {
    if (ctx.mcpReq.inputResponses) return say(JSON.stringify(ctx.mcpReq.inputResponses));
    return inputRequired({
      inputRequests: {
        form: inputRequired.elicit({ message: "Who is there?", requestedSchema: z.object({ name: z.string() }) }),
        link: inputRequired.elicitUrl({ message: "Sign in", url: "https://login.example/start" }),
        roots: inputRequired.listRoots(),
        sample: inputRequired.createMessage({
          messages: [{ role: "user", content: { type: "text", text: "Name a colour" } }],
          maxTokens: 20,
        }),
      },
    });
  });
  return server;
}

function serveHTTP(port: number): void {
  const handler = createMcpHandler(build, { legacy: "reject" });
  announce = () => handler.notify.toolsChanged(); // over HTTP each request has a server of its own
  async function relay(req: IncomingMessage, res: ServerResponse): Promise<void> {
    const gone = new AbortController();
    res.on("close", () => res.writableFinished || gone.abort());
    const response: Response = await handler.fetch(
      new Request(`http://${req.headers.host}${req.url}`, {
        method: req.method,
        headers: req.headers as Record<string, string>,
        body: req.method === "POST" ? Buffer.concat(await req.toArray()) : undefined,
        signal: gone.signal,
      }),
    );
    res.writeHead(response.status, Object.fromEntries(response.headers));
    await pipeline(Readable.from(response.body ?? []), res);
  }
  createServer((req, res) => relay(req, res).catch(() => res.destroy())).listen(port, "127.0.0.1");
}

if (process.argv[2] === "http") serveHTTP(Number(process.env.PORT));
else serveStdio(build, { legacy: "reject" });
