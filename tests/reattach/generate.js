// Seeded streams of text and control sequences, on screens small enough for them to collide.
import seedrandom from "seedrandom";

const CSI = "\x1b[";
const WORDS = ["a", "word ", "lqqk", "x  y", "0123456789", "#[]{}~", "é", "e\u0301", "─│", "\ufffd", "🥲", "❤\ufe0f"];
const WIDE = ["漢", "字かな", "😀", "漢\u0301", "👩\u200d💻"];
const SGR = [
  ..."0 0 0 1 2 3 4 5 7 8 9 21 22 23 24 25 27 28 29 31 39 42 49 53 55 4;59 93 104 4:0 4:3 1;32;44".split(" "),
  ..."38;5;1 48;5;200 38;2;1;2;3 48:2::4:5:6 38:5:9 58;5;3 58:2::7:8:9".split(" "),
  "",
];
const MODES = [1, 6, 9, 12, 25, 45, 47, 66, 1000, 1002, 1003, 1004, 1006, 1016, 1047, 1048, 1049, 2004];
const ESCAPES = "7 8 D E H M M = > n o (0 (B (B )0 *A +K %G #8".split(" ");
const STRINGS = [
  "\x1b]0;one\x07",
  "\x1b]2;twö\x1b\\",
  "\x1b]7;file://host/a%20b\x07",
  "\x1b]133;A\x07",
  "\x1b]633;E;ls;nonce\x07",
  "\x1bP$qm\x1b\\",
  "\x1b_Gi=1\x1b\\",
  // In xterm.js a link can bring back an underline that restoring the cursor took away.
  "\x1b[24m\x1b]8;;https://example.com/\x07link\x1b]8;;\x07",
];

/** Returns `{ name, size, bytes, pieces }`. */
export function generate(seed, length = 80) {
  const random = seedrandom(String(seed));
  const below = (limit) => Math.floor(random() * limit);
  const pick = (choices) => choices[below(choices.length)];
  const size = { cols: 4 + below(20), rows: 2 + below(7) };
  const count = () => pick(["", 0, 1, 1, 2, 3, below(size.cols + 3)]);
  const sgr = () => `${CSI}${pick(SGR)}m`;
  // Without autowrap, xterm.js leaves broken cells behind wide characters at the margin.
  const wide = below(3) > 0;
  const modes = wide ? MODES : [...MODES, 7, 7, 7];
  const text = () => pick(wide && !below(4) ? WIDE : WORDS);

  // When the start of a line is deleted from the top of the screen, xterm.js joins its rest to the scrollback's last line.
  const edit = (action) => `${CSI}${count()}${action}${"MS".includes(action) ? `\x1b7${CSI}H${CSI}K\x1b8` : ""}`;

  const common = [text, text, () => text().repeat(1 + below(6)), () => "\r\n", () => `${text()}\r\n`, sgr];
  const kinds = [
    () => pick(["\r", "\n", "\b", "\b", "\t", "\v", "\x07", "\x0e", "\x0f", "\x18", "\x84", "\x85"]),
    () => `${CSI}${count()}${pick([..."ABCDEFGIZ`ade"])}`,
    () => `${pick([CSI, "\x9b"])}${below(size.rows + 2)};${below(size.cols + 2)}${pick("Hf")}`,
    () => edit(pick([..."@LMPSTX", " @", " A", "'}", "'~"])),
    () => `${pick(wide ? "a─漢" : "a─")}${CSI}${count()}b`,
    () => `${CSI}${pick(["", "", "?"])}${pick(["J", "K", "K", "1K", "2K", "2J"])}`,
    () => `${CSI}${below(size.rows)};${below(size.rows + 2)}r`,
    () => `${CSI}?${pick(modes)}${pick("hl")}`,
    () => `${CSI}${pick([4, 20])}${pick("hll")}`,
    () => `\x1b${pick(ESCAPES)}`,
    () => `${CSI}${pick(["g", "3g", "s", "u", "!p", "3 q", "0 q", '1"q', '0"q', "6n", "c"])}`,
    () => pick(STRINGS),
    // xterm.js misplaces the saved cursor after ED 3, and throws on ED 1 in the last cell.
    () => pick([`${CSI}3J\x1b7`, `\r${CSI}1J`, "\x1bc"]),
  ];
  // Each stream leaves out some kinds, so that the others get to meet.
  const chosen = [...common, ...kinds.filter(() => below(2))];
  const pieces = Array.from({ length }, () => pick(chosen)());
  return { name: `seed ${seed}`, size, bytes: Buffer.from(pieces.join("")), pieces };
}
