// Tells the chat's tabs that a login has finished.
new BroadcastChannel("webchat").postMessage("login");
