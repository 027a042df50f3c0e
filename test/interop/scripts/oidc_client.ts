// Logs in with the TypeScript SDK, knowing nothing but a gateway's URL. It prints the
// page for a person to visit, and then its token and a tool's answer.
// Usage: oidc_client.ts modern|handshake URL
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import type { OAuthClientProvider, StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client";

const [flavour, url]: string[] = process.argv.slice(2);
const callbacks = createServer().listen(0, "127.0.0.1");
await once(callbacks, "listening");
const redirectUrl = `http://127.0.0.1:${(callbacks.address() as AddressInfo).port}/callback`;
const returned = once(callbacks, "request") as Promise<[IncomingMessage, ServerResponse]>;

let registration: StoredOAuthClientInformation | undefined;
let tokens: StoredOAuthTokens | undefined;
let verifier = "";
const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => registration,
  saveClientInformation: (given) => void (registration = given),
  tokens: () => tokens,
  saveTokens: (given) => void (tokens = given),
  codeVerifier: () => verifier,
  saveCodeVerifier: (given) => void (verifier = given),
  redirectToAuthorization: (page) => console.log(page.href),
};

function open(): [Client, StreamableHTTPClientTransport] {
  const mode = flavour === "modern" ? "auto" : "legacy";
  const client = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode } });
  return [client, new StreamableHTTPClientTransport(new URL(url), { authProvider })];
}

const [stranger, refused] = open();
await stranger.connect(refused).catch((error: unknown) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
const [request, response] = await returned;
response.setHeader("Connection", "close").end("logged in");
callbacks.close();
await refused.finishAuth(new URL(request.url ?? "", redirectUrl).searchParams);

const [client, transport] = open();
await client.connect(transport);
const result = await client.callTool({ name: "everything__get-sum", arguments: { a: 20, b: 22 } });
console.log(JSON.stringify({ token: tokens?.access_token, era: client.getNegotiatedProtocolVersion(), result: JSON.stringify(result) }));
await client.close();
