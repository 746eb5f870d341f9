import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import { useEffect, useRef, useState } from "preact/hooks";
import { Shell } from "../../api/terminal";
import { Button, Message } from "../../parts/basics";

// A browser cannot slow a WebSocket down, so a flood is dropped rather than hoarded.
const MOST_UNDRAWN = 8 << 20;

function openTerminal(id: string, element: HTMLElement, onEnd: (reason: string) => void) {
  const style = getComputedStyle(element);
  const xterm = new Xterm({
    fontFamily: style.fontFamily,
    fontSize: 13,
    lineHeight: 1.25,
    scrollback: 10_000,
    minimumContrastRatio: 4.5,
    theme: { background: style.backgroundColor, foreground: style.color },
  });
  const fit = new FitAddon();
  xterm.loadAddon(fit);
  xterm.open(element);
  fit.fit();
  xterm.focus();
  // The way out for a keyboard.
  xterm.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));

  let undrawn = 0;
  let dropping = false;
  const shell = new Shell(id, {
    attached() {
      xterm.reset();
      shell.resize(xterm);
    },
    write(bytes) {
      const wasDropping = dropping;
      dropping = undrawn > (dropping ? 0 : MOST_UNDRAWN);
      if (dropping && !wasDropping) xterm.write("\r\n[output came too fast; some is left out]\r\n");
      if (dropping) return;
      undrawn += bytes.length;
      xterm.write(bytes, () => (undrawn -= bytes.length));
    },
  });
  xterm.onData((text) => shell.type(new TextEncoder().encode(text)));
  xterm.onBinary((text) => shell.type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
  xterm.onResize((size) => shell.resize(size));
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(element);
  void shell.run().then((reason) => reason && onEnd(reason));
  return () => {
    observer.disconnect();
    shell.close();
    xterm.dispose();
  };
}

export function Terminal({ id }: { id: string }) {
  const element = useRef<HTMLDivElement>(null);
  const [{ round, ending }, setState] = useState({ round: 0, ending: "" });
  useEffect(
    () => openTerminal(id, element.current!, (reason) => setState({ round, ending: reason })),
    [id, round],
  );
  return (
    <>
      {ending && (
        <div class="notice row" role="status">
          <span class="grow">
            <Message text={ending} />
          </span>
          <Button onClick={() => setState({ round: round + 1, ending: "" })}>New shell</Button>
        </div>
      )}
      <div class="console">
        <div class="screen" ref={element} />
      </div>
      <p class="muted">
        <kbd>Shift</kbd> + <kbd>Tab</kbd> leaves the terminal. The shell goes on while you are away.
      </p>
    </>
  );
}
