// Seeded output of the kinds that programs make, around characters on whose width terminals disagree.
import seedrandom from "seedrandom";

const CSI = "\x1b[";
// Each with the columns that a program which measures clusters gives it.
const CLUSTERS = [
  ["☁\ufe0f", 2],
  ["❤\ufe0f", 2],
  ["1\ufe0f\u20e3", 2],
  ["👩\u200d💻", 2],
  ["👨\u200d👩\u200d👧", 2],
  ["🏳\ufe0f\u200d🌈", 2],
  ["🇯🇵", 2],
  ["👍🏽", 2],
  ["🥲", 2],
  ["🫠", 2],
  ["😀", 2],
  ["漢", 2],
  ["○", 1],
  ["→", 1],
];
const WORDS = ["git", "status", "a", "--all", "src/main.rs", "42", "café", "──"];

/** Returns `{ name, size, bytes, stops }`. A cut is made only at a stop, which is never inside a cluster. */
export function generateClusters(seed) {
  const random = seedrandom(`clusters ${seed}`);
  const below = (limit) => Math.floor(random() * limit);
  const pick = (choices) => choices[below(choices.length)];
  const some = (most, make) => Array.from({ length: 1 + below(most) }, make).flat();
  const size = { cols: 44 + below(12), rows: 4 + below(8) };
  const colour = (text) => pick([text, text, `${CSI}1;32m${text}${CSI}m`]);
  const word = () => [colour(below(3) ? pick(WORDS) : pick(CLUSTERS)[0]), " "];
  const typed = () => [...`${pick(WORDS.slice(0, 6))} ${pick(WORDS.slice(0, 3))}`];

  const prompt = (edit) => {
    const [cluster, width] = pick(CLUSTERS);
    return [`\x1b]133;A\x07${colour("~")} ${cluster} $ \x1b]133;B\x07`, ...edit(width + 5), "\r\n"];
  };
  const scenes = {
    log: () => [...some(30, word), "\r\n"],
    table: () => [pick(CLUSTERS)[0], ...some(2, () => ["\t", pick(WORDS.slice(0, 3))]), "\r\n"],
    "long command": () => prompt(() => some(8, typed)),
    readline: () => prompt(() => [...typed(), `\b${CSI}K`, "x", "\b", "\b", `${CSI}1@y`, `${CSI}C`, `${CSI}1P`]),
    "redrawn command": () => prompt((x) => [..."git", `\r${CSI}${x}C${CSI}34mgit${CSI}m`, ..." log"]),
    // It saves the cursor anew at the end, since one left in an earlier row is restored at the model's column.
    "right prompt": () =>
      prompt(() => [`\x1b7${CSI}${size.cols - 12}G${pick(CLUSTERS)[0]} 3s\x1b8`, ...typed(), "\r\x1b7"]),
    spinner: () => [...some(4, () => `\r${pick(CLUSTERS)[0]} ${below(100)}%${CSI}K`), "\r\n"],
    columns: () => [pick(CLUSTERS)[0], ` ok${CSI}20G`, "done", `${CSI}3C`, pick(CLUSTERS)[0], "\r\n"],
    "full screen": () => {
      const cell = () => {
        const [[cluster, width], x, y] = [pick(CLUSTERS), 1 + 8 * below(4), 1 + below(size.rows)];
        return [`${CSI}${y};${x}H${cluster}`, `${CSI}${y};${x + width}H${pick(WORDS.slice(0, 3))}`];
      };
      const border = (_, y) => `${CSI}${y + 1};${size.cols - 1}H|`;
      return [`${CSI}?1049h`, ...Array.from({ length: size.rows }, border), ...some(12, cell), `${CSI}?1049l`];
    },
  };
  const chosen = [pick(Object.keys(scenes)), pick(Object.keys(scenes))];
  const pieces = some(12, () => scenes[pick(chosen)]()).slice(0, -1 - below(3));
  let end = 0;
  const stops = pieces.map((piece) => (end += Buffer.byteLength(piece)));
  return { name: `clusters ${seed} (${chosen.join(", ")})`, size, bytes: Buffer.from(pieces.join("")), stops };
}
