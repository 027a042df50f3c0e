// A server on stdio that speaks only 2026-07-28, and asks for nothing but a form.
import { type CallToolResult, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text: string): CallToolResult => ({ content: [{ type: "text", text }] });

serveStdio(
  (): McpServer => {
    const server = new McpServer({ name: "modern", version: "1" });
    server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => say(text));
    server.registerTool("greet", { inputSchema: z.object({}) }, (_args, ctx) => {
      if (ctx.mcpReq.inputResponses) return say(JSON.stringify(ctx.mcpReq.inputResponses));
      const who = inputRequired.elicit({ message: "Who is there?", requestedSchema: z.object({ name: z.string() }) });
      return inputRequired({ inputRequests: { who } });
    });
    return server;
  },
  { legacy: "reject" },
);
