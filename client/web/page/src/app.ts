// The page: logging in, following the list, and opening the session that the address names.

import "@xterm/xterm/css/xterm.css";
import "./base.css";
import "./list.css";
import "./session.css";

import { check, explain, token } from "./api";
import { Composer } from "./composer";
import { part } from "./dom";
import { Link } from "./link";
import { List } from "./list";
import { followTheme } from "./palette";
import type { Overview } from "./session";
import { Viewer } from "./viewer";

/** A page that is hidden for this long may be asleep, and its connections dead. */
const AWAY_MS = 10_000;

const list = new List();
const composer = new Composer((arrived) => viewer?.sent(arrived));
let watch: Link | undefined;
let overview: Overview | undefined;
let viewer: Viewer | undefined;

function enter(): void {
  part("login").hidden = true;
  part("app").hidden = false;
  watch?.close();
  watch = new Link("watch", {
    message(data) {
      overview = JSON.parse(data as string) as Overview;
      composer.epoch = overview.epoch;
      part("offline").hidden = true;
      render();
    },
    lost(reason) {
      composer.epoch = undefined;
      part("offline").textContent = reason || "Reconnecting…";
      part("offline").hidden = false;
    },
    closed: () => leave("The token has changed. Log in with the new one."),
  });
}

function leave(reason: string): void {
  token.forget();
  watch?.close();
  viewer?.dispose();
  watch = viewer = overview = undefined;
  list.clear();
  document.title = "persist";
  part("app").hidden = true;
  part("login").hidden = false;
  part("refusal").textContent = reason;
  part("token").focus();
}

/** Takes a token, or a whole link with one. A wrong one does not replace a good one. */
async function logIn(offered: string): Promise<void> {
  const secret = offered.replace(/^.*#token=/, "").trim();
  try {
    await check(secret);
    token.set(secret);
  } catch (error) {
    if (!token.get()) return leave(explain(error));
  }
  enter();
}

function render(): void {
  if (!overview) return;
  const { sessions, machine, read_only } = overview;
  const open = sessions.find(({ id }) => location.hash === `#/${id}`);
  const waiting = sessions.filter((session) => session.waiting).length;
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${open?.name ?? machine} · persist`;
  part("machine").textContent = read_only ? `${machine} · read-only` : machine;
  part("viewer").hidden = !open;
  part("app").classList.toggle("viewing", open !== undefined);
  list.show(overview, open?.id);
  if (viewer?.id !== open?.id) {
    viewer?.dispose();
    if (viewer && !open) list.focus(viewer.id);
    viewer = open && new Viewer(open.id, composer);
    viewer?.focus();
  }
  if (open) viewer?.describe(open, read_only);
}

/** Logs in if the address has a token, which must not stay in the address bar. */
function takeLink(): boolean {
  const { hash } = location;
  if (!hash.startsWith("#token=")) return false;
  history.replaceState(null, "", location.pathname);
  void logIn(hash);
  return true;
}

function reconnect(): void {
  watch?.connect();
  viewer?.resume();
}

/** A hidden page draws slowly, and must not hold a program back. Its list stays live, for the count in its title. */
function followVisibility(): void {
  let [hiddenAt, timer] = [Date.now(), 0];
  document.addEventListener("visibilitychange", () => {
    clearTimeout(timer);
    if (document.hidden) [hiddenAt, timer] = [Date.now(), setTimeout(() => viewer?.suspend(), AWAY_MS)];
    else if (Date.now() - hiddenAt >= AWAY_MS) reconnect();
  });
}

/** Safari slides its keyboard over the page, instead of making the page smaller. */
function stayAboveKeyboard(viewport: VisualViewport): void {
  viewport.addEventListener("resize", () => {
    document.body.style.height = `${viewport.height * viewport.scale}px`;
    if (viewport.scale === 1) scrollTo(0, 0);
  });
}

const switchTheme = followTheme(() => viewer?.recolour());
part("theme").addEventListener("click", switchTheme);
part("logout").addEventListener("click", () => leave(""));
part("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = part<HTMLInputElement>("token");
  void logIn(field.value);
  field.value = "";
});
addEventListener("hashchange", () => takeLink() || render());
addEventListener("online", reconnect);
addEventListener("storage", () => watch && !token.get() && leave(""));
followVisibility();
if (visualViewport) stayAboveKeyboard(visualViewport);
// For the ages in the list.
setInterval(render, 30_000);

if (!takeLink()) {
  if (token.get()) enter();
  else leave("");
}
