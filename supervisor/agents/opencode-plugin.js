// Tells persist what opencode is doing. `persist setup agents` wrote this file, and its --undo removes it.
import { execFile } from "node:child_process";

export const Persist = async () => {
  if (!process.env.PERSIST_SESSION_ID) return {};
  const subagents = new Set();
  const questions = new Map();
  let conversation, last;
  let state = "idle";
  let outcome = "done";
  let queue = Promise.resolve();

  function report() {
    const [question] = questions.values();
    const words = question ? ["--kind", question.kind, "--", "blocked", question.text] : [state];
    const input = JSON.stringify({ session_id: conversation });
    if (last === (last = JSON.stringify([question?.id, words, input]))) return;
    const run = (done) => {
      const { stdin } = execFile("PERSIST-PATH", ["report", "--hook", "opencode", ...words], () => done());
      stdin.on("error", () => {}).end(input);
    };
    queue = queue.then(() => new Promise(run));
  }

  function follow(type, { id, info, sessionID, requestID, status, error, ...rest }) {
    if (info?.parentID && type.startsWith("session.")) subagents.add(info.id);
    if (type === "permission.asked") {
      questions.set(id, { id, kind: "permission", text: `${rest.permission}: ${rest.patterns.join(", ")}` });
    } else if (type === "question.asked") {
      questions.set(id, { id, kind: "question", text: rest.questions[0]?.question ?? "" });
    } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
      questions.delete(requestID);
      outcome = rest.reply === "reject" ? "idle" : "done";
    } else if (subagents.has(sessionID)) {
      return;
    } else if (type === "session.error") {
      outcome = error?.name === "MessageAbortedError" ? "idle" : "error";
    } else if (type === "session.status" && status.type !== "idle") {
      [conversation, state, outcome] = [sessionID, "working", "done"];
    } else if (type === "session.status" && sessionID === conversation && state === "working") {
      state = outcome;
      questions.clear();
    }
  }

  report();
  return {
    event: async ({ event }) => {
      follow(event.type, event.properties ?? {});
      report();
    },
  };
};
