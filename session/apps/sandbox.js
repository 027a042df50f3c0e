// The sandbox proxy. It loads the HTML that the host sends into an inner frame,
// and then passes every other message between the two.

const RESERVED = "ui/notifications/sandbox-";

const view = document.createElement("iframe");
view.title = "App";
view.sandbox.add("allow-scripts", "allow-forms");

/** The origin that sent the HTML. No other hears from the app. */
let host = "";

addEventListener("message", ({ source, origin, data }) => {
  const reserved = String(data?.method).startsWith(RESERVED);
  if (source === parent && origin !== location.origin) {
    if (!host && data?.method === `${RESERVED}resource-ready`) {
      host = origin;
      view.srcdoc = String(data.params?.html);
      document.body.append(view);
    } else if (origin === host && !reserved) {
      view.contentWindow?.postMessage(data, "*"); // an opaque origin has no name
    }
  } else if (host && source === view.contentWindow && !reserved) {
    parent.postMessage(data, host);
  }
});

parent.postMessage({ jsonrpc: "2.0", method: `${RESERVED}proxy-ready`, params: {} }, "*");
