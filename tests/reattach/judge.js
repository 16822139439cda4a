// Checks that attaching part of the way through a recording ends in the state of having watched all of it.
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

import { generateClusters } from "./clusters.js";
import { generate } from "./generate.js";
import { attachToModel, catchUpWithModel } from "./model.js";
import { Instance } from "./session.js";
import * as tmux from "./tmux.js";
import * as xterm from "./xterm.js";

const JUDGES = {
  xterm: xterm.play,
  graphemes: (size, bytes) => xterm.play(size, bytes, "graphemes"),
  ambiguous: (size, bytes) => xterm.play(size, bytes, "ambiguous"),
  tmux: tmux.play,
};

const USAGE = `usage: node judge.js [--cuts N] [--generated N] [--clusters N] [--judge NAME] [--model | --catch-up] [FOLDER...]
  FOLDER         holds recordings named NAME.COLSxROWS.bin
  --cuts N       attach at N evenly spaced offsets (default 1, the middle)
  --generated N  also try N seeded streams of control sequences
  --clusters N   also try N seeded streams with characters of disputed width
  --judge NAME   xterm (the default), graphemes, ambiguous, or tmux ($TMUX_JUDGE, or the one on the PATH)
  --model        use the terminal model alone, not real sessions: much faster
  --catch-up     with the model alone, fall behind and catch up instead of attaching
The binaries are in $PERSIST_BIN_DIR (default target/debug).`;

function readRecordings(folder) {
  const recordings = readdirSync(folder).flatMap((file) => {
    const [, name, cols, rows] = file.match(/^(.+)\.(\d+)x(\d+)\.bin$/) ?? [];
    const size = { cols: Number(cols), rows: Number(rows) };
    return name ? [{ name, size, bytes: readFileSync(join(folder, file)) }] : [];
  });
  if (recordings.length === 0) throw new Error(`${folder} has no file named NAME.COLSxROWS.bin`);
  return recordings;
}

/** Describes the first cut at which attaching makes a difference, if there is one. */
async function firstFault(recording, cutCount, attach) {
  const { size, bytes, stops } = recording;
  const offsets = Array.from({ length: cutCount }, (_, i) => Math.floor((bytes.length * (i + 1)) / (cutCount + 1)));
  const cuts = offsets.map((offset) => stops?.find((stop) => stop >= offset) ?? offset);
  const expected = play(size, bytes);
  for (const [index, output] of (await attach(recording, cuts)).entries()) {
    const found = xterm.differences(expected, play(size, output));
    const lines = found.map((it) => `  ${it.aspect}\n    watched:  ${it.expected}\n    attached: ${it.actual}`);
    if (found.length > 0) return [`${found.length} differences at byte ${cuts[index]}`, ...lines.slice(0, 3)].join("\n");
  }
}

/** A client that gets only the live bytes, as with a tool that remembers nothing, must not pass. */
async function proveThatItCanFail() {
  const forgetful = ({ bytes }, cuts) => cuts.map((cut) => bytes.subarray(cut));
  const modes = ["\x1b[31m", "\x1b[?2004h", "\x1b[2;3r", "\x1b[3g", "\x1b(0", "\x1b]2;title\x07"];
  const losses = ["text", "\x1b[C", "\x1b[?1049h", ...(values.judge === "tmux" ? [] : modes)];
  for (const lost of losses) {
    const recording = { size: { cols: 20, rows: 5 }, bytes: Buffer.from(lost + "\0".repeat(lost.length)) };
    if (!(await firstFault(recording, 1, forgetful))) throw new Error(`the loss of ${JSON.stringify(lost)} went unseen`);
  }
}

async function judge(recordings, cutCount, attach) {
  let right = 0;
  for (const recording of recordings) {
    const fault = await firstFault(recording, cutCount, attach).catch((error) => error.message);
    if (fault) console.log(`${recording.name}: ${fault}`);
    else right++;
  }
  console.log(`${right} of ${recordings.length} right at ${cutCount} offsets, in ${values.judge}`);
  return right === recordings.length;
}

async function judgeSessions(binaries, recordings, cutCount) {
  const instance = await Instance.create(binaries);
  const attach = (recording, cuts) => Promise.all(cuts.map((cut) => instance.attach(recording, cut)));
  return judge(recordings, cutCount, attach).finally(() => instance.destroy());
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    cuts: { type: "string", default: "1" },
    generated: { type: "string", default: "0" },
    clusters: { type: "string", default: "0" },
    judge: { type: "string", default: "xterm" },
    model: { type: "boolean" },
    "catch-up": { type: "boolean" },
  },
});
const binaries = resolve(process.env.PERSIST_BIN_DIR ?? fileURLToPath(new URL("../../target/debug", import.meta.url)));
const cutCount = Number(values.cuts);
const play = JUDGES[values.judge];
const seeded = (count, make) => Array.from({ length: Number(count) }, (_, seed) => make(seed));
const generated = [...seeded(values.generated, generate), ...seeded(values.clusters, generateClusters)];
const recordings = [...positionals.flatMap(readRecordings), ...generated];
if (recordings.length === 0 || !(cutCount >= 1) || !play) {
  console.error(USAGE);
  process.exit(2);
}

await proveThatItCanFail();
const viaModel = values["catch-up"] ? catchUpWithModel : values.model && attachToModel;
const passed = viaModel
  ? await judge(recordings, cutCount, (recording, cuts) => viaModel(binaries, recording, cuts))
  : await judgeSessions(binaries, recordings, cutCount);
process.exitCode = passed ? 0 : 1;
