// The AG-UI handler, driven by AG-UI's own client. It needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { HttpAgent } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";

import { call, say } from "./model.js";
import { startStack } from "./stack.js";

/** Returns a client, and a function that makes a run and returns its events. */
function newClient(t, url, onEvent = () => {}) {
  const warn = t.mock.method(console, "warn"); // the client warns of whatever it has to strip or mend
  const agent = new HttpAgent({ url: `${url}/agui`, threadId: "one", headers: { Cookie: "webchat=test" } });
  const run = async (input, text) => {
    const events = [];
    if (text) agent.addMessage({ id: crypto.randomUUID(), role: "user", content: text });
    await agent.runAgent(input, { onEvent: ({ event }) => (events.push(event), onEvent(event), undefined) });
    for (const event of events) EventSchemas.parse(event);
    assert.deepEqual(warn.mock.calls.map((c) => c.arguments), []);
    return events;
  };
  return { agent, run };
}

const brief = (messages) => messages.map((m) => [m.id, m.role, m.content, m.toolCalls]);

test("text, reasoning, calls and progress stream, and a new client reads the same", async (t) => {
  const { url, model, atDesk } = await startStack(t);
  model.script.push({ reasoning: "Count first.", text: "One moment.", ...call("desk__slow") }, call("desk__picture"), say("All done."));
  const { agent, run } = newClient(t, url, (event) => event.type === "ACTIVITY_SNAPSHOT" && atDesk("/release"));
  const events = await run({}, "Count");
  for (const type of ["REASONING_MESSAGE_CONTENT", "TEXT_MESSAGE_CONTENT", "TOOL_CALL_ARGS", "ACTIVITY_SNAPSHOT", "TOOL_CALL_RESULT"]) {
    assert.ok(events.some((event) => event.type === type), type);
  }
  assert.deepEqual(agent.messages.map((m) => m.role), ["user", "reasoning", "assistant", "activity", "tool", "assistant", "tool", "assistant"]);
  assert.equal(agent.messages.at(-2).content[0].type, "image");
  assert.equal(agent.messages.at(-1).content, "All done.");

  const later = newClient(t, url);
  await later.run({});
  assert.deepEqual(brief(later.agent.messages), brief(agent.messages));
});

test("interrupts are resumed, at another replica too", async (t) => {
  const { url, model, startReplica } = await startStack(t);
  model.script.push(call("desk__transfer", { to: "savings", amount: 500 }), call("desk__book"), say("Both done."));
  const { agent, run } = newClient(t, url);
  await run({}, "Pay and book");
  const [approval] = agent.pendingInterrupts;
  assert.equal(approval.reason, "tool_call");
  assert.equal(approval.toolCallId, agent.messages.at(-1).toolCalls[0].id);
  assert.ok(approval.responseSchema.properties.editedArgs.properties.amount);

  agent.url = `${(await startReplica()).url}/agui`;
  const events = await run({ resume: [{ interruptId: approval.id, status: "resolved", payload: { approved: true, editedArgs: { to: "savings", amount: 5 } } }] });
  assert.deepEqual(events.filter((e) => e.toolCallId === approval.toolCallId).map((e) => [e.type, e.content]), [["TOOL_CALL_RESULT", "Sent 5 to savings"]]);
  const [form] = agent.pendingInterrupts;
  assert.equal(form.reason, "input_required");
  assert.equal(form.responseSchema.properties.email.format, "email");

  const answer = (payload) => run({ resume: [{ interruptId: form.id, status: "resolved", payload }] });
  assert.equal((await answer({ email: "nobody", guests: 2 })).at(-1).code, "invalid_answer");
  await answer({ email: "guest@example.com", guests: 2 });
  assert.deepEqual(agent.pendingInterrupts, []);
  assert.equal(agent.messages.at(-1).content, "Both done.");
});

test("a failure is a RUN_ERROR, and running again retries", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push({ text: "Half", error: { code: "rate_limit_exceeded", message: "Rate limit reached" } }, say("Whole"));
  const { agent, run } = newClient(t, url);
  assert.equal((await run({}, "Hello")).at(-1).code, "rate_limit");
  assert.deepEqual(agent.messages.map((m) => m.content), ["Hello", "Half"]);
  await run({});
  assert.deepEqual(agent.messages.map((m) => m.content), ["Hello", "Whole"]);
});
