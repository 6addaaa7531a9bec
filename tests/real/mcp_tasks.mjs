// The official client of MCP Tasks, against `bernstein mcp`: mcp_tasks.mjs BERNSTEIN GO-FILE. It prints what it saw.
import { writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createTaskSessionFromClient } from "@modelcontextprotocol/ext-tasks/client";

const [command, go] = process.argv.slice(2);
const clientInfo = { name: "test", version: "1" };
const capabilities = { elicitation: { form: {} }, extensions: { "io.modelcontextprotocol/tasks": {} } };
const asked = [];

async function connect() {
  const transport = new StdioClientTransport({ command, args: ["mcp"], env: process.env });
  const client = new Client(clientInfo, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } });
  await client.connect(transport);
  // The package leaves it to its host to carry requests past the SDK's codecs.
  const waiting = new Map();
  const onmessage = transport.onmessage;
  transport.onmessage = (message, extra) => (waiting.get(message.id) ?? onmessage)(message, extra);
  const rawDispatch = (request) =>
    new Promise((resolve) => {
      const id = `raw-${waiting.size}`;
      waiting.set(id, ({ result, error }) => resolve(error ? { kind: "error", error } : { kind: "result", result }));
      transport.send({ ...request, jsonrpc: "2.0", id });
    });
  const session = createTaskSessionFromClient(client, {
    endpointId: "bernstein",
    rawDispatch,
    v2RequestFraming: { protocolVersion: "2026-07-28", clientInfo, clientCapabilities: capabilities },
    onInputRequest: async ({ params }) => {
      asked.push(params.message);
      const content = params.requestedSchema.properties.decision ? { decision: "approve" } : { answer: "Port 80." };
      return { action: "accept", content };
    },
  });
  return { client, session, pid: transport.pid };
}

const first = await connect();
let reference;
const sent = await first.session.callTool("bernstein_run", { goal: "Two files", plan: true });
await sent.handoff((it) => (reference = it));
process.kill(first.pid, "SIGKILL");
writeFileSync(go, "");

const { client, session } = await connect();
const { outcome } = await (await session.resumeTask(reference)).settle();
const slow = await session.callTool("bernstein_run", { goal: "Wait" });
await slow.detach();
await session.cancelTask(slow.handle.taskId);
const cancelled = (await session.task(slow.handle.taskId).result()).status;
const unknown = await session.task("nope").snapshot().catch((error) => error.code);
console.log(JSON.stringify({ outcome, asked, cancelled, unknown }));
await session.close();
await client.close();
