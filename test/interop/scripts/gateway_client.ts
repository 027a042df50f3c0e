// Uses two servers through the gateway, "everything" and "modern", and prints what it saw.
// Usage: as client.ts
import { call, flavour, peer } from "./connect.ts";

const seen: Record<string, string> = {
  era: peer.getNegotiatedProtocolVersion?.() ?? "",
  tools: (await peer.listTools()).tools.map((tool) => tool.name).join(" "),
  everything: await call("everything__echo", { message: "héllo\n世界" }),
  modern: await call("modern__echo", { text: "héllo\n世界" }),
};
if (flavour !== "sdk2024") {
  seen.everythingAsks = JSON.stringify(await peer.callTool({ name: "everything__trigger-elicitation-request", arguments: {} }));
}
seen.modernAsks = await call("modern__greet");
console.log(JSON.stringify(seen));
await peer.close();
