// Finding text in the terminal. A reader's place is known by its text, since a repaint gives every row a new number.

import type { IBuffer } from "@xterm/xterm";

/** How much text tells one place from another. */
export const SAMPLE = 200;

export interface Place {
  /** Where it was last seen. */
  row: number;
  /** The text from there on, squeezed. */
  sample: string;
}

/** Without spaces, so that it is the same however it is wrapped. */
export function squeeze(text: string): string {
  return text.replace(/\s/g, "");
}

export function rowText(buffer: IBuffer, row: number): string {
  return buffer.getLine(row)?.translateToString(true) ?? "";
}

/** The row after the last one with any text. */
export function endOfText(buffer: IBuffer): number {
  let end = buffer.length;
  while (end > 0 && !rowText(buffer, end - 1).trim()) end--;
  return end;
}

/** The first row of the line that `row` is part of. */
export function startOfLine(buffer: IBuffer, row: number): number {
  while (row > 0 && buffer.getLine(row)?.isWrapped) row--;
  return Math.max(0, row);
}

export function placeAt(buffer: IBuffer, row: number): Place {
  let sample = "";
  for (let y = row; y < buffer.length && sample.length < SAMPLE; y++) sample += squeeze(rowText(buffer, y));
  return { row, sample: sample.slice(0, SAMPLE) };
}

/** The row with the place's text that is nearest to where it was. */
export function locate(buffer: IBuffer, { row, sample }: Place): number | undefined {
  const isThere = (y: number): boolean => {
    const text = squeeze(rowText(buffer, y)).slice(0, sample.length);
    return (y === row || text !== "") && sample.startsWith(text) && placeAt(buffer, y).sample.startsWith(sample);
  };
  for (let distance = 0; distance <= Math.max(row, buffer.length - row); distance++) {
    const found = [row - distance, row + distance].find((y) => y >= 0 && y < buffer.length && isThere(y));
    if (found !== undefined) return found;
  }
}

/** The first row of the last line that has `text`. */
export function lastLineWith(buffer: IBuffer, text: string): number | undefined {
  const wanted = squeeze(text);
  for (let row = buffer.length - 1, line = ""; row >= 0; row--) {
    line = squeeze(rowText(buffer, row)) + line;
    if (buffer.getLine(row)?.isWrapped) continue;
    if (line.includes(wanted)) return row;
    line = "";
  }
}
