// What other extensions get from this one's `exports`.

import * as cli from "./cli";
import { folders, type Sessions } from "./sessions";
import type { CreateOptions, PersistApi, Session } from "./types";

export async function create(name: string, { command = [], cwd, env = {}, label }: CreateOptions = {}): Promise<Session> {
  const options = [
    ...Object.entries(env).map(([key, value]) => `--env=${key}=${value}`),
    ...(cwd === undefined ? [] : [`--cwd=${cwd}`]),
    ...(label === undefined ? [] : [`--label=${label}`]),
  ];
  const args = ["--json", "new", checked(name), ...options, "--", ...command];
  return JSON.parse(await cli.runInTerminal(args, folders()[0])) as Session;
}

export function api(sessions: Sessions): PersistApi {
  return {
    list: () => cli.json(["list"]),
    create,
    send: async (name, input, { enter = false } = {}) =>
      cli.json(["send", checked(name), "--stdin", ...(enter ? ["--enter"] : [])], { input }),
    read: async (name, options = {}) => {
      const range = Object.entries(options).filter(([, value]) => value !== undefined);
      return cli.json(["read", checked(name), ...range.map(([key, value]) => `--${key}=${String(value)}`)]);
    },
    onEvent: (listener, self?: unknown, disposables?) =>
      sessions.onDidChange(
        (happenings) => happenings.forEach(({ host, event, missed }) => host === undefined && !missed && void listener.call(self, event)),
        undefined,
        disposables,
      ),
  };
}

/** The command judges names, but would take this one for an option. */
export function checked(name: string): string {
  if (name.startsWith("-")) throw new Error("A session's name cannot start with '-'.");
  return name;
}
