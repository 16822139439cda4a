// Attaches to the terminal model alone, through the `repaint` example of its crate.
import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** The repaint for each of the example's offset arguments. */
function repaints(binaries, { size, bytes }, offsets) {
  const program = join(binaries, "examples", "repaint");
  const output = execFileSync(program, [size.cols, size.rows, ...offsets].map(String), {
    input: bytes,
    maxBuffer: Infinity,
  });
  let end = 0;
  return offsets.map(() => {
    const start = end + 4;
    end = start + output.readUInt32LE(end);
    return output.subarray(start, end);
  });
}

/** For each cut, the bytes that a client attaching there would get. */
export function attachToModel(binaries, recording, cuts) {
  const rest = (index) => recording.bytes.subarray(cuts[index]);
  return repaints(binaries, recording, cuts).map((repaint, index) => Buffer.concat([repaint, rest(index)]));
}

/** For each cut, the bytes that a client would get that falls behind earlier and catches up there. */
export function catchUpWithModel(binaries, recording, cuts) {
  const { bytes, stops } = recording;
  const starts = cuts.map((cut, index) => {
    const offset = Math.max(0, cut - [5, 40, 200, cut >> 1][index % 4]);
    const start = stops?.find((stop) => stop >= offset) ?? offset;
    // Catching up never erases the scrollback, so a terminal that missed such a sequence rightly differs.
    const erasures = ["\x1b[3J", "\x1bc"].map((it) => [bytes.lastIndexOf(it, cut), it.length]);
    return Math.min(cut, Math.max(start, ...erasures.map(([at, length]) => (at < 0 ? 0 : at + length))));
  });
  const offsets = cuts.map((cut, index) => `${starts[index]}:${cut}`);
  return repaints(binaries, recording, offsets).map((catchUp, index) =>
    Buffer.concat([bytes.subarray(0, starts[index]), catchUp, bytes.subarray(cuts[index])]),
  );
}
