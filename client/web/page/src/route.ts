// What the address says to show. The history holds the list and at most one session, so Back always leads out.

export interface Route {
  sessionId?: string;
  /** The id of a conversation to show in place of the terminal, or `latest`. */
  conversation?: string;
}

const ABOVE_LIST = "above the list";

export function route(): Route {
  const [, sessionId, conversation] = location.hash.split("/");
  return { sessionId, conversation };
}

export function address({ sessionId, conversation }: Route): string {
  return ["#", sessionId, conversation].filter(Boolean).join("/");
}

/** The page hears of it as `popstate`, as it does of the browser's own buttons. */
export function go(to: Route): void {
  if (!to.sessionId && history.state === ABOVE_LIST) return history.back();
  if (to.sessionId && !route().sessionId) history.pushState(ABOVE_LIST, "", address(to));
  else history.replaceState(history.state, "", to.sessionId ? address(to) : location.pathname);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A click with a modifier is left to the browser, which opens another tab. */
export function onFollow(link: HTMLElement, follow: () => void): void {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow();
  });
}
