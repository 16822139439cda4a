// The page: logging in, following the list, and opening the session that the address names.

import "@xterm/xterm/css/xterm.css";
import "./base.css";
import "./list.css";
import "./session.css";

import { check, explain, token } from "./api";
import { Composer } from "./composer";
import { Controls } from "./controls";
import { part } from "./dom";
import { Link } from "./link";
import { List } from "./list";
import { Outboxes } from "./outbox";
import { followTheme } from "./palette";
import { go, onFollow, route } from "./route";
import { Search } from "./search";
import { isUrgent, type Overview, type Session } from "./session";
import { keepOnly } from "./storage";
import { Viewer } from "./viewer";

/** A page that is hidden for this long may be asleep, and its connections dead. */
const AWAY_MS = 10_000;

const outboxes = new Outboxes({
  epoch: () => (part("offline").hidden ? overview?.epoch : undefined),
  changed(sessionId, arrived) {
    render();
    if (arrived && sessionId === viewer?.id) viewer.showLatest();
  },
  returned: (sessionId, text) => composer.takeBack(sessionId, text),
});
const list = new List(outboxes);
const composer: Composer = new Composer(outboxes);
const search = new Search((to, line) => {
  sought = line;
  go(to);
});
const controls = new Controls(({ session, notices }, isNew) => {
  announce(notices.join("\n").replaceAll("`", ""));
  if (isNew) awaited = session.id;
  render();
});
/** A session that the user has made, to be opened once the list has it. */
let awaited: string | undefined;
/** The line that the user has picked from a search. */
let sought: string | undefined;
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
      keepOnly(overview.sessions.map(({ id }) => id));
      part("offline").hidden = true;
      render();
    },
    lost(reason) {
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
  search.clear();
  controls.close();
  keepOnly([]);
  announce("");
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

function announce(text: string): void {
  part("notice").hidden = !text;
  part("notice-text").textContent = text;
}

function find(id: string | undefined): Session | undefined {
  return overview?.sessions.find((session) => session.id === id);
}

function render(): void {
  if (!overview) return;
  const { sessions, machine, read_only } = overview;
  const { sessionId, conversation } = route();
  const [open, made] = [find(sessionId), find(awaited)];
  if (made) {
    awaited = undefined;
    return go({ sessionId: made.id });
  }
  if (sessionId && !open) {
    const name = viewer?.id === sessionId ? `“${part("name").textContent}”` : "That session";
    announce(`${name} is gone: it was killed, or made private.`);
    controls.close();
    // Going back takes a moment, in which this must not be found again.
    history.replaceState(history.state, "", location.pathname);
    go({});
  }
  const urgent = sessions.filter(isUrgent).length;
  document.title = `${urgent > 0 ? `(${urgent}) ` : ""}${open?.name ?? machine} · persist`;
  part("machine").textContent = read_only ? `read-only · ${machine}` : machine;
  part("new").hidden = read_only;
  part("viewer").hidden = !open;
  part("app").classList.toggle("viewing", open !== undefined);
  list.show(overview, open?.id);
  const isAnother = viewer?.id !== open?.id;
  if (isAnother) {
    viewer?.dispose();
    if (viewer && !open) list.focus(viewer.id);
    viewer = open && new Viewer(open.id, composer, outboxes.of(open.id));
  }
  if (open) viewer?.show(open, read_only, conversation, sought);
  if (isAnother) viewer?.focus();
  sought = undefined;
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
    render();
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
part("new").addEventListener("click", () => overview && controls.offerNew(overview));
for (const id of ["more", "again"]) part(id).addEventListener("click", () => controls.offerActions(find(viewer?.id)!));
part("notice").addEventListener("click", () => announce(""));
onFollow(part("back"), () => go({}));
addEventListener("popstate", () => takeLink() || render());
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
