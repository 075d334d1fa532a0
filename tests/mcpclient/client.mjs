// Usage: client.mjs (PROGRAM ARG... | URL TOKEN). Each line of input is a call, or {} to list the tools.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [target, ...args] = process.argv.slice(2);
const client = new Client({ name: "typescript-sdk", version: "1.0" });
await client.connect(target.startsWith("http:")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${args[0]}` } } })
  : new StdioClientTransport({ command: target, args, env: process.env }));

async function answer(call) {
  if (!call.name) return { text: (await client.listTools()).tools.map((tool) => tool.name).sort().join(" ") };
  const result = await client.callTool(call);
  return { failed: result.isError, text: result.content.map((part) => part.text).join("") };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(JSON.parse(line)).catch((error) => ({ failed: true, text: error.message }))));
}
await client.close();
