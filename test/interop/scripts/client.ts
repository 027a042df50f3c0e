// Drives a server with one of three TypeScript SDKs and prints what it saw.
// Usage: node client.ts modern|handshake|sdk1|sdk2024 (URL | COMMAND ARG...)
import { call, flavour, peer } from "./connect.ts";

console.log(
  JSON.stringify({
    tools: (await peer.listTools()).tools.map((tool) => tool.name),
    protocol: await call("protocol"),
    echo: await call("echo", { text: "héllo\n世界" }),
    fail: await call("fail"),
    greet: flavour === "sdk2024" ? "" : await call("greet"),
  }),
);
await peer.close();
