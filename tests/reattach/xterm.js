// A judge: xterm.js, and everything that can be observed of its state.
import graphemes from "@xterm/addon-unicode-graphemes";
import unicode11 from "@xterm/addon-unicode11";
import headless from "@xterm/headless";

const ATTRIBUTES = ["Bold", "Dim", "Italic", "Underline", "Blink", "Inverse", "Invisible", "Strikethrough", "Overline"];

/** `widths` is "11", "graphemes", or "ambiguous" for graphemes with wide ambiguous characters. */
export function createTerminal({ cols, rows }, widths = "11") {
  const terminal = new headless.Terminal({ cols, rows, scrollback: 100_000, allowProposedApi: true, logLevel: "off" });
  if (widths === "11") {
    terminal.loadAddon(new unicode11.Unicode11Addon());
    terminal.unicode.activeVersion = "11";
  } else {
    terminal.loadAddon(new graphemes.UnicodeGraphemesAddon());
    terminal._core.unicodeService._activeProvider.ambiguousCharsAreWide = widths === "ambiguous";
  }
  return terminal;
}

/** Plays bytes into a new terminal, and describes the result as a map from each aspect to a string. */
export function play(size, bytes, widths) {
  const terminal = createTerminal(size, widths);
  const state = new Map();
  terminal.onTitleChange((title) => state.set("title", title));
  terminal.parser.registerOscHandler(7, (url) => Boolean(state.set("directory", url)));
  terminal._core._inputHandler.parse(bytes);

  const { normal, alternate, active } = terminal.buffer;
  state.set("active screen", active.type);
  state.set("cursor", `${active.cursorX},${active.cursorY}`);
  state.set("scrollback length", String(normal.baseY));
  describeRows(terminal, normal, state);
  describeRows(terminal, alternate, state);
  describeModes(terminal, state);
  terminal.dispose();
  return state;
}

/** The aspects in which two states differ, with both values. */
export function differences(expected, actual) {
  return [...new Set([...expected.keys(), ...actual.keys()])]
    .filter((aspect) => expected.get(aspect) !== actual.get(aspect))
    .map((aspect) => ({ aspect, expected: expected.get(aspect), actual: actual.get(aspect) }));
}

function describeRows(terminal, buffer, state) {
  const cell = buffer.getNullCell();
  for (let y = 0; y < buffer.length; y++) {
    const line = buffer.getLine(y);
    const name = `${buffer.type} row ${y - buffer.baseY}`;
    // The very first row has nothing to continue.
    let text = line.isWrapped && y > 0 ? "↳" : "";
    let styles = "";
    let previous = "";
    for (let x = 0; x < terminal.cols; x += cell.getWidth() || 1) {
      line.getCell(x, cell);
      text += cell.getChars() || " ";
      // Only the background of an erased cell shows.
      const style = cell.getChars() ? describeStyle(terminal, cell) : describeBackground(cell);
      if (style !== previous) styles += ` ${x}:${style}`;
      previous = style;
    }
    state.set(`${name} text`, text.trimEnd());
    state.set(`${name} style`, styles);
  }
}

function describeBackground(style) {
  return style.isBgDefault() ? "" : `bg=${style.getBgColorMode() >> 24}/${style.getBgColor()},`;
}

function describeStyle(terminal, style) {
  if (style.isAttributeDefault()) return "";
  let text = describeBackground(style) + ATTRIBUTES.filter((name) => style[`is${name}`]()).join("+");
  if (!style.isFgDefault()) text += `,fg=${style.getFgColorMode() >> 24}/${style.getFgColor()}`;
  // An underline that a restored cursor brought back has no shape, and is drawn as a single one.
  if (style.isUnderline()) text += `,underline=${style.getUnderlineStyle() || 1}/${style.getUnderlineColor()}`;
  if (style.isProtected()) text += ",protected";
  const link = style.hasExtendedAttrs() && style.extended.urlId;
  if (link) text += `,link=${terminal._core._oscLinkService.getLinkData(link)?.uri}`;
  return text;
}

// The public interface shows only some of this.
function describeModes(terminal, state) {
  const core = terminal._core;
  const { cursorStyle, cursorBlink } = core.coreService.decPrivateModes;
  const { charset, glevel, _charsets: slots } = core._charsetService;
  const aspects = {
    modes: terminal.modes,
    "newline mode": terminal.options.convertEol,
    "mouse encoding": core.coreMouseService.activeEncoding,
    "cursor look": [core.coreService.isCursorHidden, cursorStyle, cursorBlink, terminal.options.cursorBlink],
    pen: describeStyle(terminal, core._inputHandler.getAttrData()),
    charsets: [charset, glevel, [0, 1, 2, 3].map((slot) => slots[slot])],
  };
  for (const name of ["normal", "alt"]) {
    const buffer = core.buffers[name];
    aspects[`${name} region`] = [buffer.scrollTop, buffer.scrollBottom];
    aspects[`${name} tabs`] = Object.keys(buffer.tabs).filter((x) => x > 0 && x < terminal.cols);
    aspects[`${name} saved cursor`] = [
      Math.min(buffer.savedX, terminal.cols - 1),
      Math.max(buffer.savedY - buffer.ybase, 0),
      buffer.savedCurAttrData.getFgColor(),
      buffer.savedCurAttrData.getBgColor(),
      buffer.savedCharset,
    ];
  }
  for (const [aspect, value] of Object.entries(aspects)) state.set(aspect, JSON.stringify(value));
}
