// Attaches to the terminal model alone, through the `repaint` example of its crate.
import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** For each cut, the bytes that a client attaching there would get. */
export function attachToModel(binaries, { size, bytes }, cuts) {
  const program = join(binaries, "examples", "repaint");
  const output = execFileSync(program, [size.cols, size.rows, ...cuts].map(String), {
    input: bytes,
    maxBuffer: Infinity,
  });
  let end = 0;
  return cuts.map((cut) => {
    const start = end + 4;
    end = start + output.readUInt32LE(end);
    return Buffer.concat([output.subarray(start, end), bytes.subarray(cut)]);
  });
}
