// A shell in a sandbox. A repeat of the request under the same key finds the same shell, with its
// kept output, so it survives a reload and a broken connection.
import { call, isRefusal, newKey, path } from "./client";
import type { ClientFrame, Session, StreamEvent } from "./types";

const SHELL = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"];
const INPUT_CHUNK = 16 << 10;
const MOST_RETRIES = 5;
const DATA_PLANE = decodeURIComponent(
  document.querySelector<HTMLMetaElement>("meta[name=data-plane]")?.content ?? "",
).replace(/\/$/, "");

export interface Screen {
  /** All the kept output follows. */
  attached(): void;
  write(bytes: Uint8Array): void;
}

interface Ending {
  message: string;
  /** The shell has gone, not just the connection. */
  isFinal: boolean;
}

export class Shell {
  private socket?: WebSocket;
  private sequence = 0;
  private failures = 0;
  private closed = false;
  private readonly keyName: string;

  constructor(
    private readonly sandboxId: string,
    private readonly screen: Screen,
  ) {
    this.keyName = `sandlot.terminal.${sandboxId}`;
  }

  /** Says why it has ended. */
  async run(): Promise<string> {
    let mayBeStale = sessionStorage.getItem(this.keyName) !== null;
    while (true) {
      const ending = await this.connect();
      if (this.closed) return "";
      if (ending.isFinal) {
        sessionStorage.removeItem(this.keyName);
        // The remembered shell may have ended while nobody watched.
        if (!mayBeStale || this.sequence > 0) return ending.message;
        mayBeStale = false;
      } else if (++this.failures > MOST_RETRIES) {
        sessionStorage.removeItem(this.keyName);
        return ending.message;
      } else {
        await new Promise((resolve) => setTimeout(resolve, 400 * this.failures));
      }
    }
  }

  type(bytes: Uint8Array) {
    for (let start = 0; start < bytes.length; start += INPUT_CHUNK) {
      const data_base64 = btoa(String.fromCharCode(...bytes.subarray(start, start + INPUT_CHUNK)));
      this.send({ type: "input", seq: ++this.sequence, data_base64 });
    }
  }

  resize({ cols, rows }: { cols: number; rows: number }) {
    this.send({ type: "resize", cols, rows });
  }

  close() {
    this.closed = true;
    this.socket?.close();
  }

  private send(frame: ClientFrame) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(frame));
  }

  private async connect(): Promise<Ending> {
    if (this.closed) return { message: "", isFinal: false };
    const key = sessionStorage.getItem(this.keyName) ?? newKey();
    sessionStorage.setItem(this.keyName, key);
    try {
      const route = path`/v1/sandboxes/${this.sandboxId}/terminal-sessions`;
      const { attach } = await call<Session>("POST", route, {
        body: { command: SHELL, env: { TERM: "xterm-256color" } },
        headers: { "Idempotency-Key": key },
      });
      if (!attach || this.closed) return { message: "the session has ended", isFinal: true };
      return await this.converse(attach.url, attach.token);
    } catch (error) {
      return { message: (error as Error).message, isFinal: !isRefusal(error, 0, 429, 502, 503) };
    }
  }

  private converse(route: string, token: string) {
    const socket = (this.socket = new WebSocket(DATA_PLANE + route));
    let ending: Ending = {
      message: `this browser cannot reach the data plane at ${DATA_PLANE}; forward that port too, or set the server's \`public_data_url\``,
      isFinal: false,
    };
    socket.onopen = () => this.send({ type: "attach", token });
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      const event = JSON.parse(data) as StreamEvent;
      if (event.type === "attached") {
        this.failures = 0;
        this.screen.attached();
      } else if (event.type === "stdout" || event.type === "stderr") {
        this.screen.write(Uint8Array.from(atob(event.data_base64), (byte) => byte.charCodeAt(0)));
      } else if (event.type === "process_exited") {
        ending = { message: `the shell exited with code ${event.exit_code}`, isFinal: true };
      } else if (event.type === "error" && !ending.isFinal) {
        const isFinal = !event.retryable && event.code !== "session_already_attached";
        ending = { message: event.message, isFinal };
      }
    };
    return new Promise<Ending>((resolve) => (socket.onclose = () => resolve(ending)));
  }
}
