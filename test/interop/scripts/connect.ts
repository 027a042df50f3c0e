// Connects one of three TypeScript SDKs to the server that the command line names:
// modern|handshake|sdk1|sdk2024 (URL | COMMAND ARG...)
export const [flavour, target, ...args]: string[] = process.argv.slice(2);
const info = { name: "typescript", version: "1" };
const stdio = { command: target, args };
const url: URL | undefined = target.startsWith("http://") ? new URL(target) : undefined;
const formOptions = { capabilities: { elicitation: { form: {} } } };

// The part of a client that all three SDKs have in common.
interface Peer {
  listTools(): Promise<{ tools: { name: string }[] }>;
  callTool(params: { name: string; arguments: Record<string, string> }): Promise<Record<string, unknown>>;
  close(): Promise<void>;
  getNegotiatedProtocolVersion?(): string | undefined;
}

function answer(): { action: "accept"; content: { name: string } } {
  return { action: "accept", content: { name: "typescript" } };
}

async function connect(): Promise<Peer> {
  if (flavour === "sdk2024") {
    const { Client } = await import("sdk-2024/client/index.js");
    const { SSEClientTransport } = await import("sdk-2024/client/sse.js");
    const { StdioClientTransport } = await import("sdk-2024/client/stdio.js");
    Object.assign(globalThis, await import("eventsource")); // this SDK expects a browser's
    const client = new Client(info, { capabilities: {} });
    await client.connect(url ? new SSEClientTransport(url) : new StdioClientTransport(stdio));
    return client;
  }
  if (flavour === "sdk1") {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
    const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
    const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
    const client = new Client(info, formOptions);
    client.setRequestHandler(ElicitRequestSchema, answer);
    await client.connect(url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(stdio));
    return client;
  }
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const mode = flavour === "modern" ? "auto" : "legacy";
  const client = new Client(info, { ...formOptions, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", answer);
  await client.connect(url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(stdio));
  return client;
}

export const peer: Peer = await connect();

export async function call(name: string, input: Record<string, string> = {}): Promise<string> {
  const result = await peer.callTool({ name, arguments: input });
  return (result.isError ? "error: " : "") + (result.content as { text: string }[])[0].text;
}
