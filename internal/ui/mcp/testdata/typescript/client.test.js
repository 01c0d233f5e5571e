// The official TypeScript client, which most agents are built on, against the real binary.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const cwd = mkdtempSync(join(tmpdir(), "kinetrace-mcp-"));
const command = join(cwd, "kinetrace");
const kinetrace = (...args) => execFileSync(command, args, { cwd, encoding: "utf8" });

before(() => {
  execFileSync("go", ["build", "-o", command, "github.com/kinetrace/kinetrace/cmd/kinetrace"], { stdio: "inherit" });
  kinetrace("demo", "--out", "demo");
});
after(() => rmSync(cwd, { recursive: true }));

// "legacy" opens with the initialize handshake, and "auto" with the discovery that replaced it.
for (const mode of ["legacy", "auto"]) {
  test(`an agent's session, negotiated as ${mode}`, async (t) => {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    const faults = []; // such as a line of output that is not a message
    client.onerror = (error) => faults.push(error);
    await client.connect(new StdioClientTransport({ command, args: ["mcp", "demo"], cwd }));
    t.after(() => client.close());
    t.diagnostic(`protocol ${client.getNegotiatedProtocolVersion()}`);
    assert.match(client.getInstructions(), /summary/);

    // Once it has listed the tools, the client checks each result against its output schema.
    const { tools } = await client.listTools();
    const call = async (name, args) => {
      const result = await client.callTool({ name, arguments: args });
      assert.ok(!result.isError, result.content[0].text);
      assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
      return result.structuredContent;
    };
    const extra = { diff: { base: "demo" }, query: { sql: "select * from events" } };
    for (const { name } of tools) await call(name, { path: "demo", ...extra[name] });

    const { findings } = (await call("summary", { path: "demo" })).tables;
    const costs = (rows) => rows.map((row) => [row.code, row.cost_us_per_step]);
    assert.deepEqual(costs(findings), costs(JSON.parse(kinetrace("summary", "demo", "--format", "json")).tables.findings));
    const [, next, args] = findings[0].command.match(/^(\w+) (.*)$/);
    await call(next, JSON.parse(args));
    assert.ok((await call("what_if", { path: "demo", fix: [findings[0].code] })).tables.total[0].gain_us > 0);

    const { resources } = await client.listResources();
    assert.match((await client.readResource({ uri: resources[0].uri })).contents[0].text, /dur_ns/);
    assert.ok((await client.callTool({ name: "info", arguments: { path: command } })).isError);
    assert.deepEqual(faults, []);

    const sql = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n";
    const cancel = new AbortController();
    const onprogress = ({ progress }) => progress > 0 && cancel.abort("enough");
    await assert.rejects(client.callTool({ name: "query", arguments: { path: "demo", sql } }, { onprogress, signal: cancel.signal }), /enough/);
    await call("kernels", { path: "demo" });
  });
}
