// `persist mcp` against the official client, which also checks each result against the tool's output schema.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const binary = join(process.env.PERSIST_BIN_DIR, "persist");

/** A scratch persist with two workspaces, `ours` and `theirs`. */
function instance(t) {
  const root = mkdtempSync(join(tmpdir(), "persist-mcp-"));
  for (const folder of ["run", "ours/.git", "ours/sub", "theirs/.git"]) {
    mkdirSync(join(root, folder), { recursive: true });
  }
  const env = { PATH: process.env.PATH, SHELL: "/bin/bash", HOME: root, XDG_RUNTIME_DIR: join(root, "run") };
  const persist = (folder, ...args) => execFileSync(binary, args, { env, cwd: join(root, folder), encoding: "utf8" });
  const clients = [];
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    for (const { name } of JSON.parse(persist(".", "list", "--json"))) persist(".", "kill", name);
    // The supervisor goes with its socket, but may write a last file first.
    await rm(join(root, "run"), { recursive: true, maxRetries: 10 });
    await rm(root, { recursive: true, maxRetries: 10 });
  });

  const connect = (...options) => connectFrom({ folder: "ours/sub" }, ...options);

  /** `roots` gives the folders that the client has open. */
  async function connectFrom({ folder, roots }, ...options) {
    const client = new Client({ name: "test", version: "0" }, { capabilities: roots && { roots: {} } });
    const listRoots = () => ({ roots: roots().map((open) => ({ uri: pathToFileURL(join(root, open)).href })) });
    if (roots) client.setRequestHandler(ListRootsRequestSchema, listRoots);
    clients.push(client);
    const cwd = join(root, folder);
    await client.connect(new StdioClientTransport({ command: binary, args: ["mcp", ...options], env, cwd }));
    const { tools } = await client.listTools();
    const call = async (name, args = {}, signal = undefined) => {
      const result = await client.callTool({ name, arguments: args }, undefined, { signal });
      if (result.isError) throw new Error(result.content[0].text);
      return result.structuredContent;
    };
    return { tools, call, names: async () => (await call("list")).sessions.map(({ name }) => name) };
  }
  return { root, persist, connect, connectFrom };
}

test("every tool is described, with schemas", async (t) => {
  const { tools } = await instance(t).connect();
  const names = tools.map(({ name }) => name).sort();
  assert.deepEqual(names, "answer commands conversation create events keys kill list read run search send status wait".split(" "));
  for (const tool of tools) {
    assert.ok(tool.description.length > 40, tool.name);
    assert.equal(tool.outputSchema.type, "object", tool.name);
  }
});

test("an agent runs commands in a shell and reads them again", async (t) => {
  const { call, names } = await instance(t).connect();
  await call("create", { name: "sh", env: { WHO: "world" } });
  const ran = await call("run", { name: "sh", command: "echo hello $WHO; (exit 4)", id: "greet" });
  assert.deepEqual([ran.output, ran.exit_code, ran.timed_out], ["hello world\n", 4, false]);
  assert.equal((await call("read", { name: "sh", command: "greet" })).text, "hello world\n");

  const slow = { name: "sh", command: "cat", id: "slow" };
  const first = call("run", slow);
  await call("wait", { name: "sh", until: "match", pattern: "cat$", since: ran.cursor });
  await call("wait", { name: "sh", until: "input" });
  assert.equal((await call("run", { ...slow, timeout: 0.1 })).timed_out, true);
  await call("keys", { name: "sh", keys: ["C-c"] });
  assert.deepEqual([(await first).exit_code, (await call("run", slow)).exit_code], [130, 130]);
  await call("kill", { name: "sh" });
  assert.deepEqual(await names(), []);
});

test("an agent answers a question and sees the end in the events", async (t) => {
  const { call } = await instance(t).connect();
  const { cursor: since } = await call("list");
  await call("create", { name: "quiz", command: "printf 'Name? '; read name; echo hi $name" });
  assert.equal((await call("wait", { name: "quiz", until: "exit", timeout: 0.1 })).timed_out, true);
  await call("wait", { name: "quiz", until: "input" });
  const { cursor } = await call("send", { name: "quiz", text: "Ada", enter: true });
  const found = await call("wait", { name: "quiz", until: "match", pattern: "hi \\w+", since: cursor });
  assert.equal(found.match, "hi Ada");
  assert.equal((await call("wait", { name: "quiz", until: "exit" })).exit_code, 0);
  const { events } = await call("events", { since });
  assert.equal(events.find(({ type }) => type === "input_sent").by, "mcp");
  assert.equal(events.at(-1).type, "exited");
});

test("an agent waits for a state and answers only the question that it saw", async (t) => {
  const { call } = await instance(t).connect();
  await call("create", { name: "quiz", command: "printf 'Sure? [y/N] '; read it; echo got $it" });
  const { agent } = await call("wait", { name: "quiz", until: "state", states: ["blocked", "done"] });
  await assert.rejects(call("answer", { name: "quiz", yes: false, question: "q0" }), /no longer asks/);
  await call("answer", { name: "quiz", yes: true, question: agent.question });
  assert.equal((await call("wait", { name: "quiz", until: "match", pattern: "got \\w" })).match, "got y");
  await assert.rejects(call("conversation", { name: "quiz" }), /no conversation/);
});

test("a cancelled run is never typed", async (t) => {
  const { root, connect } = instance(t);
  const { call } = await connect();
  await call("create", { name: "sh" });
  await call("send", { name: "sh", text: "read", enter: true });
  await call("wait", { name: "sh", until: "input" });
  await assert.rejects(call("run", { name: "sh", command: "touch ~/late" }, AbortSignal.timeout(300)));
  await call("status", { name: "sh" });
  await call("keys", { name: "sh", keys: ["Enter"] });
  await call("run", { name: "sh", command: "true" });
  await call("run", { name: "sh", command: "true" });
  assert.equal(existsSync(join(root, "late")), false);
});

test("other workspaces need --all, and private sessions are never there", async (t) => {
  const { root, persist, connect } = instance(t);
  persist("ours", "new", "near");
  persist("ours", "new", "secret", "--private");
  persist("ours", "new", "later-secret");
  persist("ours", "set", "later-secret", "--private");
  persist("theirs", "new", "far");
  const [scoped, all] = [await connect(), await connect("--all")];
  await scoped.call("create", { name: "away", cwd: join(root, "theirs") });
  assert.deepEqual(await scoped.names(), ["away", "near"]);
  assert.deepEqual(await all.names(), ["away", "far", "near"]);

  const tools = { read: {}, status: {}, kill: {}, send: { text: "x" }, run: { command: "x" }, wait: { until: "exit" } };
  for (const [tool, rest] of Object.entries(tools)) {
    await assert.rejects(scoped.call(tool, { name: "far", ...rest }), /no session 'far'/);
    await assert.rejects(all.call(tool, { name: "secret", ...rest }), /no session 'secret'/);
  }
  await assert.rejects(all.call("read", { name: "secrets" }), (error) => !/did you mean/.test(error.message));
  const told = new Set((await scoped.call("events")).events.map(({ session }) => session));
  assert.deepEqual([...told].sort(), ["away", "near"]);
});

test("commands gives the newest of those in view, within a bound", async (t) => {
  const { root, persist, connect } = instance(t);
  for (const [folder, name, ...options] of [["ours", "near"], ["ours", "secret", "--private"], ["theirs", "far"]]) {
    persist(folder, "new", name, ...options);
    persist(folder, "run", name, "--", `echo ${name}`);
  }
  const [scoped, all] = [await connect("--read-only"), await connect("--all")];
  const { commands, truncated } = await scoped.call("commands");
  const rows = commands.map(({ session, line, cwd, exit_code }) => [session, line, cwd, exit_code]);
  assert.deepEqual([rows, truncated], [[["near", "echo near", join(root, "ours"), 0]], false]);
  assert.deepEqual((await all.call("commands")).commands.map(({ session }) => session), ["near", "far"]);
  await assert.rejects(scoped.call("commands", { name: "far" }), /no session 'far'/);
  await assert.rejects(all.call("commands", { name: "secret" }), /no session 'secret'/);

  const newest = await all.call("commands", { last: 1 });
  assert.deepEqual([newest.commands.map(({ line }) => line), newest.truncated], [["echo far"], true]);
  for (let n = 0; n < 25; n++) await all.call("run", { name: "near", command: `: ${"x".repeat(1400)}`, id: `${n}` });
  const bounded = await scoped.call("commands", { name: "near", last: 1e6 });
  assert.deepEqual([bounded.commands.at(-1).id, bounded.truncated], ["24", true]);
  assert.ok(JSON.stringify(bounded).length < 33_000);
});

test("search is bounded, keeps to its workspace, and leaves out what a person has cleared", async (t) => {
  const { persist, connect } = instance(t);
  for (const [workspace, ...name] of [["ours", "near"], ["ours", "secret", "--private"], ["theirs", "far"]]) {
    persist(workspace, "new", ...name);
    persist(workspace, "run", name[0], "--", "seq -f 'needle %g' 3000");
  }
  const { call } = await connect();
  const texts = async (ask) => (await call("search", ask)).matches.map(({ session, text }) => `${session} ${text}`);
  assert.deepEqual(await texts({ pattern: "^needle 7$" }), ["near needle 7"]);
  assert.deepEqual(await texts({ pattern: "^needle", limit: 1 }), ["near needle 3000"]);
  assert.deepEqual(await texts({ pattern: "^NEEDLE", limit: 1, first: true, ignore_case: true }), ["near needle 1"]);
  const many = await call("search", { pattern: "needle", limit: 1e6, context: 1e6 });
  assert.ok(many.truncated && many.matches.length > 10 && JSON.stringify(many).length < 34_000);
  await assert.rejects(call("search", { pattern: "x", name: "far" }), /no session 'far'/);

  await call("run", { name: "near", command: "printf 'erased by a %s\\n\\33[H\\33[2Jnext\\n' program" });
  assert.deepEqual(await texts({ pattern: "a program" }), ["near erased by a program"]);
  await call("run", { name: "near", command: "printf 'wiped by a %s\\n' key" });
  await call("keys", { name: "near", keys: ["C-l"] });
  await call("run", { name: "near", command: "echo after" });
  assert.deepEqual(await texts({ pattern: "a key|^needle 7$" }), ["near needle 7"]);
  const [after] = (await call("search", { pattern: "^after$", context: 10 })).matches;
  assert.ok(!after.before.join().includes("a key"));
  await call("run", { name: "near", command: "clear" });
  assert.deepEqual(await texts({ pattern: "needle|program|after" }), []);
  assert.match(String(persist("ours", "search", "a key", "near")), /wiped by a key/);
});

test("--read-only removes the tools that write", async (t) => {
  const { persist, connect } = instance(t);
  persist("ours", "new", "kept");
  const { tools, call, names } = await connect("--read-only");
  assert.deepEqual(tools.map(({ name }) => name).sort(), ["commands", "conversation", "events", "list", "read", "search", "status", "wait"]);
  await assert.rejects(call("kill", { name: "kept" }));
  assert.deepEqual(await names(), ["kept"]);
});

test("arguments have plain types, and the tools that run things say so", async (t) => {
  const { tools, call } = await instance(t).connect();
  for (const { name, inputSchema, annotations } of tools) {
    assert.doesNotMatch(JSON.stringify(inputSchema), /"null"|[:,[]null|"type":\[/, name);
    const writes = ["answer", "create", "keys", "kill", "run", "send"].includes(name);
    assert.deepEqual([annotations.readOnlyHint, annotations.destructiveHint === true], [!writes, writes], name);
  }
  await call("create", { name: "größe-1.0", cwd: null });
});

test("the workspace is --workspace, or else the client's root as it is now", async (t) => {
  const { root, persist, connectFrom } = instance(t);
  mkdirSync(join(root, "a größe"));
  persist("ours", "new", "near");
  persist("theirs", "new", "far");
  let open = ["ours"];
  const editor = await connectFrom({ folder: ".", roots: () => open });
  assert.deepEqual(await editor.names(), ["near"]);
  assert.equal((await editor.call("create", { name: "sub", cwd: "sub" })).cwd, join(root, "ours/sub"));
  open = ["a größe"];
  assert.equal((await editor.call("create", { name: "here" })).cwd, join(root, "a größe"));
  assert.deepEqual(await editor.names(), ["here"]);

  open = ["ours", "theirs"];
  assert.deepEqual(await (await connectFrom({ folder: "theirs", roots: () => open })).names(), ["far"]);
  assert.deepEqual(await (await connectFrom({ folder: ".", roots: () => open }, "--workspace", "theirs")).names(), ["far"]);
});

test("a client that cuts the environment still gives sessions the user's store, language and profile", async (t) => {
  const { root, connect } = instance(t);
  writeFileSync(join(root, ".profile"), "export XDG_STATE_HOME=~/state EDITOR=ed");
  const { call } = await connect();
  await call("create", { name: "sh" });
  assert.equal((await call("run", { name: "sh", command: "echo $EDITOR ${LANG:+language}" })).output, "ed language\n");
  assert.deepEqual([existsSync(join(root, "state/persist")), existsSync(join(root, ".local/state/persist"))], [true, false]);
});
