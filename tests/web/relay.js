// A TCP relay on loopback between the browser and the server, which cuts or holds up a send at a chosen step.

import { once } from "node:events";
import { connect, createServer } from "node:net";

import { PATIENCE } from "./site.js";

export class Relay {
  /** The input requests that it has seen, as they were sent. */
  requests = [];
  /** While it is down, every connection is cut as soon as it speaks. */
  isDown = false;
  #sockets = new Set();
  #fault;
  /** While the whole network is stalled, what is to happen when it moves again. */
  #backlog;

  static async start(t, target) {
    const relay = new Relay();
    const server = createServer((browser) => relay.#join(browser, connect(new URL(target).port, "127.0.0.1")));
    await once(server.listen(0, "127.0.0.1"), "listening");
    relay.url = `http://127.0.0.1:${server.address().port}/`;
    t.after(() => {
      server.close();
      relay.#cutAll();
    });
    return relay;
  }

  /** Breaks the next send at one of `STEPS`, and resolves when it has. With `stayDown`, the whole network goes too. */
  breakAt(step, { stayDown = false } = {}) {
    return this.#arm(step, { act: STEPS[step], stayDown });
  }

  /** Holds the next send up at one of `HOLDS`, and resolves to the function that lets it go on. */
  holdAt(step) {
    return this.#arm(step, { act: HOLDS[step] });
  }

  /** No connection moves or closes, until the returned function is called. Then all that was sent arrives. */
  stall() {
    const backlog = (this.#backlog = []);
    return () => {
      this.#backlog = undefined;
      for (const act of backlog) act();
    };
  }

  #arm(step, fault) {
    return new Promise((done, fail) => {
      this.#fault = { ...fault, done };
      setTimeout(fail, PATIENCE, new Error(`gave up waiting for a send to break or hold ${step}`)).unref();
    });
  }

  #whenMoving(act) {
    return (...args) => (this.#backlog ? this.#backlog.push(() => act(...args)) : act(...args));
  }

  #cutAll() {
    for (const socket of this.#sockets) socket.destroy();
  }

  #join(browser, server) {
    for (const [socket, other] of [[browser, server], [server, browser]]) {
      this.#sockets.add(socket);
      socket.on("error", () => undefined).on("close", this.#whenMoving(() => other.end(() => other.destroy())));
    }
    let request = "";
    let answer = (bytes) => browser.write(bytes);
    server.on("data", this.#whenMoving((bytes) => answer(bytes)));
    const ask = (bytes) => {
      if (this.isDown) return browser.destroy();
      if (!request && !bytes.toString().startsWith("POST ")) return server.write(bytes);
      request += bytes;
      if (!request.endsWith("}")) return;
      const [whole, fault] = [request, this.#fault];
      [request, this.#fault] = ["", undefined];
      this.requests.push(whole);
      if (!fault) return server.write(whole);
      const cut = () => {
        browser.destroy();
        this.isDown = fault.stayDown;
        if (this.isDown) this.#cutAll();
        fault.done();
      };
      fault.act({ whole, browser, server, cut, onAnswer: (act) => (answer = act), done: fault.done });
    };
    browser.on("data", this.#whenMoving(ask));
  }
}

export const STEPS = {
  "before the request": ({ cut }) => cut(),
  "within the request": ({ whole, server, cut }) => server.write(whole.slice(0, -5), cut),
  "after the request": ({ whole, server, cut, onAnswer }) => {
    onAnswer(() => undefined);
    server.write(whole, cut);
  },
  "before the answer": ({ whole, server, cut, onAnswer }) => {
    onAnswer(cut);
    server.write(whole);
  },
  "within the answer": ({ whole, browser, server, cut, onAnswer }) => {
    onAnswer((bytes) => browser.write(bytes.subarray(0, 7), cut));
    server.write(whole);
  },
  "by a proxy's error": ({ whole, browser, server, done, onAnswer }) => {
    onAnswer(() => browser.end("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", done));
    server.write(whole);
  },
  "by silence": ({ whole, server, done, onAnswer }) => {
    onAnswer(done);
    server.write(whole);
  },
};

const holdRequest = (cutAt) => ({ whole, server, done }) => {
  server.write(whole.slice(0, cutAt));
  done(() => server.write(whole.slice(cutAt)));
};

const holdAnswer = (cutAt) => ({ whole, browser, server, done, onAnswer }) => {
  onAnswer((first) => {
    const held = [first.subarray(cutAt)];
    browser.write(first.subarray(0, cutAt));
    onAnswer((bytes) => held.push(bytes));
    done(() => {
      onAnswer((bytes) => browser.write(bytes));
      browser.write(Buffer.concat(held));
    });
  });
  server.write(whole);
};

export const HOLDS = {
  "before the request": holdRequest(0),
  "within the request": holdRequest(-5),
  "before the answer": holdAnswer(0),
  "within the answer": holdAnswer(7),
};
