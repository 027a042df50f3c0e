// A real OpenID provider on loopback, at $PORT. Its own pages take any name and password.
// It signs a JWT for whichever resource is asked for, and knows one client beforehand:
// the gateway, whose redirect URI is the argument.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider from "oidc-provider";

const port: number = Number(process.env.PORT);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [key] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "offline_access", "mcp"],
  clients: [{ client_id: "gateway", client_secret: "sesame", redirect_uris: [process.argv[2]] }],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_: unknown, audience: string) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
    },
  },
}).listen(port, "127.0.0.1");
