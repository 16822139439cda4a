// Text with its web addresses as links.

import { element } from "./dom";

const URLS = /\bhttps?:\/\/[^\s<>"'`\u2500-\u259f]+/g;

/** Some text in one style. */
export interface Run {
  style: string;
  text: string;
}

/** A URL may span several runs, as when a program prints its port in bold. */
export function withLinks(runs: Run[]): HTMLElement[] {
  const whole = runs.map(({ text }) => text).join("");
  const nodes: HTMLElement[] = [];
  let done = 0;
  for (const { 0: found, index } of whole.matchAll(URLS)) {
    const url = withoutPunctuation(found);
    const link = element("a", "", ...spans(runs, index, index + url.length));
    Object.assign(link, { href: url, target: "_blank", rel: "noopener noreferrer" });
    nodes.push(...spans(runs, done, index), link);
    done = index + url.length;
  }
  return [...nodes, ...spans(runs, done, whole.length)];
}

/** Less what belongs to the sentence around it. */
function withoutPunctuation(url: string): string {
  let end = url.length;
  const closesNothing = (open: string, close: string): boolean =>
    url[end - 1] === close && url.slice(0, end).split(close).length > url.split(open).length;
  while (".,;:!?*".includes(url[end - 1]!) || closesNothing("(", ")") || closesNothing("[", "]")) end--;
  return url.slice(0, end);
}

function spans(runs: Run[], from: number, to: number): HTMLElement[] {
  let start = 0;
  return runs.flatMap(({ style, text }) => {
    const piece = text.slice(Math.max(0, from - start), Math.max(0, to - start));
    start += text.length;
    if (!piece) return [];
    const span = element("span", "", piece);
    span.style.cssText = style;
    return [span];
  });
}
